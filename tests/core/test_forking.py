"""A forked child works, or says at once to use spawn. It never hangs."""

import multiprocessing
import threading

import numpy as np
import pytest
from PIL import Image
from stand_ins import make_card, noisy_ramp

import degrain
from degrain.errors import ForkError
from degrain.io import read_image

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
PICTURE = noisy_ramp((48, 64, 3), np.uint8, 0, 255)


def in_a_fork(work):
    """What `work` returns or raises there."""

    def child():
        try:
            sending.send(work())
        except Exception as error:
            sending.send(error)

    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    process = context.Process(target=child)
    process.start()
    try:
        assert receiving.poll(60), "the child hangs"
        return receiving.recv()
    finally:
        process.kill()
        process.join()


def test_arrays_are_denoised_in_a_fork_of_a_process_that_has_done_so():
    expected = degrain.denoise(PICTURE, device="cpu")
    np.testing.assert_array_equal(in_a_fork(lambda: degrain.denoise(PICTURE, device="cpu")), expected)


def test_a_fork_while_a_thread_denoises_inherits_no_lock():
    running, lock = threading.Event(), threading.Lock()

    def network(batch):
        with lock:
            running.set()
            threading.Event().wait(0.2)
        return batch / 2

    denoiser = degrain.Denoiser.from_backend(network, make_card(3, takes_profile=False))
    thread = threading.Thread(target=denoiser, args=[PICTURE])
    thread.start()
    running.wait()
    result = in_a_fork(lambda: denoiser(PICTURE))
    thread.join()
    np.testing.assert_array_equal(result, denoiser(PICTURE))


@pytest.mark.parametrize("use", [read_image, lambda path: list(degrain.denoise_files(path))])
def test_photos_in_a_fork_of_a_process_that_has_read_one_say_to_use_spawn(tmp_path, use):
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    read_image(tmp_path / "a.png")
    outcome = in_a_fork(lambda: use(tmp_path / "a.png"))
    assert isinstance(outcome, ForkError)
    assert "spawn" in str(outcome)


def test_pytorch_in_a_fork_says_to_use_spawn():
    from degrain.backends.cuda import TorchBackend
    from degrain.networks import build

    backend, batch = TorchBackend(build("fast", 1, {})), np.zeros((1, 1, 64, 64), np.float32)
    limits = np.float32([[0, 1]])
    backend.measure(batch, limits)
    assert isinstance(in_a_fork(lambda: backend.measure(batch, limits)), ForkError)
