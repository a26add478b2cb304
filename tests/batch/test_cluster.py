"""A real Dask scheduler and two worker processes, on loopback."""

import os
import signal
import socket

import numpy as np
import pytest
from distributed import Client, LocalCluster
from image_files import files_under, noisy, save

import degrain
from degrain.batch import cluster as cluster_module
from degrain.batch import denoise_files
from degrain.errors import DegrainError, ModelError
from degrain.io import read_image


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as running:
        yield running


def test_every_output_arrives_whole_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers' own folder is another.
    names = [save(tmp_path / "in" / f"{n:02}.png", noisy(256, 256, seed=n)).name for n in range(40)]
    (tmp_path / "in" / "bad.png").write_text("notes")
    killed = []
    with Client(cluster, set_as_default=False) as client:
        processes = client.run(os.getpid)

        def kill_one(share):
            if share > 0.1 and not killed:
                busy = max(processes, key=lambda address: len(cluster.scheduler.workers[address].processing))
                killed.append((busy, len(files_under(tmp_path / "out"))))
                os.kill(processes[busy], signal.SIGKILL)

        results = list(denoise_files("in", "out", scheduler=cluster.scheduler_address, progress=kill_one))
        [(victim, written_by_then)] = killed
        (survivor,) = set(processes) - {victim}
        loads = client.run(lambda: cluster_module._worker.cache_info().misses, workers=[survivor])
        assert loads == {survivor: 1}
    assert written_by_then < len(names)
    assert [result.status for result in results] == ["written"] * 40 + ["failed"]
    assert results[-1].error.startswith("in/bad.png: not a JPEG")
    assert files_under(tmp_path / "out") == names
    for result in results[:-1]:
        np.testing.assert_array_equal(read_image(result.target), degrain.denoise(read_image(result.source)))


def test_a_bad_model_is_raised_from_the_workers(cluster, tmp_path):
    with pytest.raises(ModelError, match="fastest"):
        list(denoise_files(save(tmp_path / "a.png"), model="fastest", scheduler=cluster.scheduler_address))


def test_no_scheduler_at_the_address(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(DegrainError, match="no Dask scheduler"):
            list(
                denoise_files(
                    save(tmp_path / "a.png"), scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}"
                )
            )
