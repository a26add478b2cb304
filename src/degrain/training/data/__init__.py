"""From a folder of images to batches of examples on the training device."""
