name: degrain
display_name: degrain
categories: ["Image Processing"]
contributions:
  commands:
    - id: degrain.panel
      title: Denoise
      python_name: degrain.napari.panel:Panel
  widgets:
    - command: degrain.panel
      display_name: Denoise
