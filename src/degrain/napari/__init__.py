"""The napari plugin. napari reads napari.yaml, and imports the panel only when it is opened."""
