"""OME-Zarr stores, written with zarr alone."""

import numpy as np
import zarr

_AXES = {
    "t": {"type": "time", "unit": "second"},
    "c": {"type": "channel"},
    **{name: {"type": "space", "unit": "micrometer"} for name in "zyx"},
}


def describe(group, **facts):
    group.attrs.update({"ome": {"version": "0.5", **facts}} if group.metadata.zarr_format == 3 else facts)


def add_image(group, data, axes, levels=3, halved="yx", facts=None, **options):
    """Its smaller levels are noisy, as they take every other sample."""
    datasets = []
    for level in range(levels):
        steps = [2**level if name in halved else 1 for name in axes]
        group.create_array(str(level), data=data[tuple(slice(None, None, step) for step in steps)], **options)
        scale = {"type": "scale", "scale": [0.5 * step for step in steps]}
        datasets.append({"path": str(level), "coordinateTransformations": [scale]})
    pyramid = {"axes": [{"name": name, **_AXES[name]} for name in axes], "datasets": datasets}
    describe(group, multiscales=[pyramid], **facts or {})
    return group


def write_store(path, data, axes, version=3, **options):
    """With two named channels, and labels that look like noise."""
    root = zarr.open_group(path, mode="w", zarr_format=version)
    add_image(
        root, data, axes, facts={"omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}}, **options
    )
    describe(labels := root.create_group("labels"), labels=["cells"])
    cells = np.random.default_rng(0).integers(0, 999, data.shape[-2:], np.uint16)
    add_image(labels.create_group("cells"), cells, "yx", 2, facts={"image-label": {}})
    return path


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
