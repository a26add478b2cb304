"""An array's way through a denoiser, with a file for each step."""
