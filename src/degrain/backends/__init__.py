"""Backends run a model's network: ONNX Runtime on a CPU, PyTorch on an NVIDIA GPU."""

import ctypes
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from degrain.backends.geometry import check_geometry
from degrain.core.types import Backend
from degrain.errors import InputError, MissingExtraError
from degrain.models.card import Card
from degrain.models.catalog import WEIGHTS

PRECISIONS = ("auto", "float")


def open_backend(
    folder: str | os.PathLike[str],
    card: Card,
    *,
    device: str = "auto",
    threads: int = 1,
    precision: str = "auto",
) -> Backend:
    """Load the model in `folder`.

    `threads` is how many cores one call may use on a CPU. With `precision="auto"` a CPU takes the int8 graph
    if the model has one, and a GPU uses half precision. "float" is float32 on both.
    """
    if precision not in PRECISIONS:
        raise InputError(f"precision must be {' or '.join(PRECISIONS)}, not {precision!r}")
    device = choose_device(device)
    if device == "cpu":
        from degrain.backends.cpu import OnnxBackend

        role = "int8" if precision == "auto" and "int8" in card.graphs else "float"
        backend: Backend = OnnxBackend(Path(folder), card, role=role, threads=threads)
    else:
        from degrain.backends.cuda import TorchBackend

        backend = TorchBackend.load(Path(folder), device, half=precision == "auto")
    if Path(folder).parent != WEIGHTS:  # the tests check those, which spares every start the time
        check_geometry(backend, card, Path(folder))
    return backend


def choose_device(device: str = "auto") -> str:
    """Turn "auto" into "cpu" or "cuda", and refuse a device that cannot run. "cuda:N" names one GPU."""
    if device == "cpu":
        return device
    has_extra = all(find_spec(package) for package in ("torch", "safetensors"))
    if device == "auto":
        with suppress(InputError):
            return choose_device("cuda") if has_extra and _has_nvidia_driver() else "cpu"
        return "cpu"
    kind, colon, number = str(device).partition(":")
    if kind != "cuda" or (colon and not number.isdecimal()):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    if not has_extra:
        raise MissingExtraError("running on a GPU", "cuda")

    from degrain.backends import cuda

    if (index := int(number or 0)) >= (found := cuda.count_gpus()):
        raise InputError(f"there is no device {device}: PyTorch finds {found} NVIDIA GPU(s)")
    if not cuda.has_kernels(index):
        raise InputError(f"the installed PyTorch was not built for the GPU {device}: install one that was")
    return device


def _has_nvidia_driver() -> bool:
    # Asking PyTorch would cost every run without a GPU a second or two.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
