"""Removes noise from photos and microscope stacks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from degrain.errors import DegrainError

if TYPE_CHECKING:
    from degrain.batch import denoise_files
    from degrain.models.catalog import list_models
    from degrain.pipeline.denoiser import Denoiser, denoise, estimate_noise, load_model

__all__ = [
    "DegrainError",
    "Denoiser",
    "denoise",
    "denoise_files",
    "estimate_noise",
    "list_models",
    "load_model",
]

_HOMES = {"denoise_files": "batch", "list_models": "models.catalog"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that importing degrain costs nothing.
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module 'degrain' has no attribute '{name}'")
    from degrain.core.forking import postponing_forks

    with postponing_forks():  # A child would wait for ever for an import that another thread had begun.
        return getattr(import_module(f"degrain.{_HOMES.get(name, 'pipeline.denoiser')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
