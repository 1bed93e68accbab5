import os
import signal

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from screens import assert_same, mixed, related

import covary as cv
from covary.cli.app import main
from covary.screening import plan


@pytest.fixture(scope="module")
def client():
    cv.screen(related(50, 300))  # so that the workers find the kernels compiled
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_results_equal_the_local_ones(client):
    values = mixed(200, 700)
    assert_same(cv.screen(values, top=500, client=client), cv.screen(values, top=500))
    held = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "covary" in name])
    assert not any(held.values())


def test_the_command(client, tmp_path):
    pd.DataFrame(related(60, 5), columns=list("abcde")).to_csv(data := tmp_path / "data.csv", index=False)
    main(["screen", str(data), "-o", str(tmp_path / "far.tsv"), "--scheduler", client.scheduler.address])
    main(["screen", str(data), "-o", str(tmp_path / "near.tsv")])
    assert (tmp_path / "far.tsv").read_text() == (tmp_path / "near.tsv").read_text()


def test_a_worker_is_killed_midway(client, monkeypatch):
    monkeypatch.setattr(plan, "_REMOTE_SIDE", 96)
    values, victims = related(300, 900), list(client.run(os.getpid).values())[:1]

    def kill(done, total):
        if victims and done > total / 3:
            os.kill(victims.pop(), signal.SIGKILL)

    assert_same(cv.screen(values, top=500, client=client, progress=kill), cv.screen(values, top=500))
    assert not victims
