"""A real Dask scheduler and two worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from image_files import files_under, noisy, save
from microscope_files import stack
from zarr_stores import contents, write_store

import degrain
from degrain.batch import cluster as cluster_module
from degrain.batch import denoise_files
from degrain.cli import main
from degrain.errors import DegrainError, ModelError
from degrain.io import read_image


def start_cluster(workers, folder):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(2, tmp_path_factory.mktemp("dask")) as running:
        yield running


def test_every_output_arrives_whole_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers' own folder is another.
    names = [save(tmp_path / "in" / f"{n:02}.png", noisy(256, 256, seed=n)).name for n in range(16)]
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
    assert [result.status for result in results] == ["written"] * len(names) + ["failed"]
    assert results[-1].error.startswith("in/bad.png: not a JPEG")
    assert files_under(tmp_path / "out") == names
    for result in results[:-1]:
        np.testing.assert_array_equal(read_image(result.target), degrain.denoise(read_image(result.source)))


def test_a_zarr_store_is_shared_out_in_blocks_and_equals_a_local_run(cluster, tmp_path):
    source = write_store(tmp_path / "a.zarr", stack(2, 20), "czyx", chunks=(1, 3, 24, 32))
    (local,) = denoise_files(source, tmp_path / "local.zarr")
    shares, options = [], {"scheduler": cluster.scheduler_address}
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        with get_task_stream(client) as stream:
            (spread,) = denoise_files(source, tmp_path / "spread.zarr", progress=shares.append, **options)
    assert (spread.status, spread.noise) == ("written", pytest.approx(local.noise))
    assert spread.noise_percent == pytest.approx(local.noise_percent)
    assert [channel.name for channel in spread.channels] == ["DAPI", "GFP"]
    assert contents(spread.target) == contents(local.target)
    assert len({task["worker"] for task in stream.data if task["key"].startswith("call")}) == 2
    assert len(set(shares)) > 4
    assert [result.status for result in denoise_files(source, spread.target, **options)] == ["skipped"]

    (source / "0/c/1/5/0/0").write_bytes(b"torn")
    (failed,) = denoise_files(source, tmp_path / "torn.zarr", **options)
    assert "damaged" in failed.error
    assert not failed.target and not (tmp_path / "torn.zarr").exists()


def test_workers_tell_what_is_done_from_what_is_in_the_way(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = [save(Path("in", name)) for name in ("a.png", "b.png")]
    list(denoise_files("in", "out"))
    save(sources[1], noisy(seed=1))
    done, edited = denoise_files("in", "out", scheduler=cluster.scheduler_address)
    assert (done.status, edited.in_the_way) == ("skipped", Path("out/b.png"))
    assert edited.error.startswith("in/b.png: out/b.png exists")


def test_a_cluster_without_workers_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE", 1)
    with start_cluster(0, tmp_path) as empty, pytest.raises(DegrainError, match="has no worker"):
        list(denoise_files(save(tmp_path / "a.png"), scheduler=empty.scheduler_address))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
def test_a_scheduler_that_dies_or_hangs_gets_one_line(tmp_path, monkeypatch, capfd, stop):
    code = (
        "import sys, distributed; "
        "c = distributed.LocalCluster(n_workers=0, host='127.0.0.1', dashboard_address=None, "
        "scheduler_kwargs={'dashboard': False, 'dashboard_address': '127.0.0.1:0'}); "
        "print(c.scheduler_address, flush=True); sys.stdin.read()"
    )
    as_completed = cluster_module._as_completed

    def stop_then_wait(client, futures):
        scheduler.send_signal(stop)
        return as_completed(client, futures)

    monkeypatch.setattr(cluster_module, "_as_completed", stop_then_wait)
    monkeypatch.setattr(cluster_module, "PATIENCE", 1)
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 2)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as scheduler:
        try:
            address = scheduler.stdout.readline().strip()
            assert main([str(save(tmp_path / "a.png")), "--scheduler", address]) == 1
        finally:
            scheduler.kill()
    (line,) = capfd.readouterr().err.splitlines()
    assert "scheduler was lost" in line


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
