"""What the two papers print for their own methods. docs/papers.md discusses the errata."""

SIGMAS = (15, 25, 50)
SET12 = (
    *("C.man", "House", "Peppers", "Starfish", "Monarch", "Airplane"),
    *("Parrot", "Lena", "Barbara", "Boat", "Man", "Couple"),
)

# Mean PSNR at each of SIGMAS: HDCNN's Tables II and III, and DTNet's Tables 1 to 3.
MEANS: dict[tuple[str, str], tuple[float | None, ...]] = {
    ("HDCNN", "set12"): (32.86, 30.44, 27.20),
    ("HDCNN", "bsd68"): (31.74, 29.25, 26.23),
    ("HDCNN-B", "set12"): (32.44, 30.06, 26.75),
    ("HDCNN-B", "bsd68"): (31.43, 28.96, 25.98),
    ("DTNet", "set12"): (33.10, None, None),
    ("DTNet", "bsd68"): (31.95, 29.46, 26.49),
    ("DTNet", "cbsd68"): (34.29, 31.60, 29.94),
}
ERRATA = {("DTNet", "cbsd68", 50): "almost certainly for sigma 35; about 28.3 is to be expected at 50"}

# PSNR of each picture of Set12: HDCNN's Table III and DTNet's Table 2.
BY_PICTURE = {
    ("HDCNN", 15): (32.51, 35.17, 33.22, 32.23, 33.20, 31.69, 31.86, 34.57, 32.60, 32.39, 32.36, 32.46),
    ("HDCNN", 25): (30.03, 33.28, 30.75, 29.42, 30.37, 29.11, 29.43, 32.53, 30.03, 30.23, 30.01, 30.14),
    ("HDCNN", 50): (27.20, 30.04, 27.47, 25.73, 26.89, 25.82, 26.29, 29.50, 26.14, 27.16, 27.23, 26.93),
    ("HDCNN-B", 15): (31.87, 34.67, 32.79, 31.87, 32.62, 31.38, 31.56, 34.27, 31.80, 32.11, 32.20, 32.12),
    ("HDCNN-B", 25): (29.59, 32.75, 30.55, 29.06, 30.13, 28.88, 29.13, 32.12, 29.17, 29.88, 29.85, 29.77),
    ("HDCNN-B", 50): (26.55, 29.31, 26.81, 25.32, 26.33, 25.55, 26.18, 29.07, 25.51, 26.87, 26.97, 26.47),
    ("DTNet", 15): (32.73, 35.31, 33.22, 32.52, 33.47, 31.93, 32.03, 34.76, 33.27, 32.64, 32.59, 32.63),
}

# DTNet's Tables 4 and 5.
SIDES = (256, 512, 1024)
DTNET_SECONDS = (0.55933, 0.7862, 1.3295)
DTNET_SIZE = ("12 M", "4.61 G")

# HDCNN's Table I (BSD68, sigma 15) and DTNet's Table 6 (CBSD68, sigma 25), by the network's `without`.
ABLATIONS = {
    "hdcnn": {"nothing": 31.74, "fb": 31.61, "rvb": 31.62, "dilation": 31.74, "bn": 31.69, "db": 31.73},
    "dtnet": {"nothing": 31.60, "odconv": 31.11, "mdeb": 31.57},
}
