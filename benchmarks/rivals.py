"""Other denoisers, each as `method(noisy, sigma)` on floats in 0..1, as `degrain.evaluate` expects."""

from functools import cache
from pathlib import Path

import numpy as np

from degrain.backends.cpu import onnxruntime  # imported there with its telemetry off
from degrain.core.types import Pixels
from degrain.evaluate import Method


def ffdnet(folder: Path, threads: int) -> Method:
    return _onnx(folder / "ffdnet-grey.onnx", folder / "ffdnet-colour.onnx", threads)


def dncnn(folder: Path, threads: int) -> Method:
    """The grey weights are for sigma 25 alone."""
    return _onnx(folder / "dncnn-grey-25.onnx", folder / "dncnn-colour-blind.onnx", threads)


def _onnx(grey: Path, colour: Path, threads: int) -> Method:
    """Whole pictures in float32, on ONNX Runtime's own threads."""

    @cache
    def session(path: Path) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])

    def method(noisy: Pixels, sigma: float) -> Pixels:
        network = session(grey if noisy.ndim == 2 else colour)
        height, width = noisy.shape[:2]
        feed = {"image": np.atleast_3d(noisy).transpose(2, 0, 1)[None]}
        if len(network.get_inputs()) == 2:  # FFDNet: even sides, and a sigma
            feed["image"] = np.pad(feed["image"], [(0, 0), (0, 0), (0, height % 2), (0, width % 2)], "edge")
            feed["sigma"] = np.full((1, 1, 1, 1), sigma)
        [clean] = network.run(None, {name: np.ascontiguousarray(x, np.float32) for name, x in feed.items()})
        return clean[0, :, :height, :width].transpose(1, 2, 0).reshape(noisy.shape)

    return method


def bm3d(threads: int) -> Method:
    """BM3D on grey pictures and CBM3D on colour ones."""
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = threads
    return lambda noisy, sigma: (bm3d.bm3d if noisy.ndim == 2 else bm3d.bm3d_rgb)(noisy, sigma, profile)


def non_local_means(threads: int) -> Method:
    """OpenCV's, which takes 8 bits. It was tuned at sigma 25 on six BSD training pictures.

    Colour runs in RGB, which scored 1.3 dB above the Lab of `fastNlMeansDenoisingColored` there.
    """
    import cv2

    cv2.setNumThreads(threads)

    def method(noisy: Pixels, sigma: float) -> Pixels:
        picture = cv2.convertScaleAbs(noisy.clip(0, 1), alpha=255)
        patch = 5 if noisy.ndim == 2 else 3
        return cv2.fastNlMeansDenoising(picture, None, 0.93 * sigma * 255, patch, 21) / np.float32(255)

    return method
