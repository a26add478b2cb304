"""Training and export."""

from importlib.util import find_spec

from degrain.errors import MissingExtraError

if not all(map(find_spec, ("torch", "onnx", "safetensors", "tensorboard"))):
    raise MissingExtraError("Training", "train")
