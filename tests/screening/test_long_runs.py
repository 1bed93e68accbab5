"""Checkpoints, Ctrl-C and a full disk, each tried for real."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from screens import assert_same, mixed, related

import covary as cv
from covary.screening import plan, progress

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
SAVING_OFTEN = "import covary.screening.progress as p; p._SECONDS_BETWEEN_SAVES = 0.1"


def command(*arguments, before="pass"):
    code = f"{before}; from covary.cli.app import main; main()"
    line = [sys.executable, "-c", code, "screen", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    cv.screen(related(50, 300))  # so that the commands find the kernels compiled
    np.save(path := tmp_path_factory.mktemp("long") / "data.npy", related(100, 5000))
    return path


def test_a_killed_run_resumes(data, tmp_path):
    arguments = [data, "--top", "2000", "--checkpoint", tmp_path, "-o", tmp_path / "resumed.tsv"]
    saved = tmp_path / "screen-0.npz"
    with command(*arguments, "--workers", "1", before=SAVING_OFTEN) as killed:
        while killed.poll() is None and not (saved.exists() and len(np.load(saved)["done"]) > 5):
            time.sleep(0.02)
        killed.kill()
    assert not (tmp_path / "resumed.tsv").exists()
    assert "Resuming" in command(*arguments).communicate()[1]
    command(data, "--top", "2000", "-o", tmp_path / "whole.tsv").communicate()
    assert (tmp_path / "resumed.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()


def test_ctrl_c_stops_without_finishing(data, tmp_path):
    with command(data, "-o", tmp_path / "pairs.tsv") as running:
        next(line for line in running.stderr if line.startswith("Testing"))
        running.send_signal(signal.SIGINT)
        assert "Traceback" not in running.communicate()[1]
    assert running.returncode == 130
    assert not list(tmp_path.iterdir())


def test_a_full_disk_keeps_the_earlier_output(tmp_path):
    np.save(tmp_path / "data.npy", related(100, 100))
    (tmp_path / "pairs.tsv").write_text("earlier")
    # Past this limit a write fails partway, as it does on a full disk.
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (20_000, 20_000))"
    cv.screen(related(100, 100))
    running = command(tmp_path / "data.npy", "-o", tmp_path / "pairs.tsv", before=limit)
    assert "pairs.tsv" in running.communicate()[1].splitlines()[-1]
    assert running.returncode == 1
    assert (tmp_path / "pairs.tsv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def stop_halfway(done, total):
    if done > total / 2:
        raise KeyboardInterrupt


def test_groups_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(plan, "_LARGEST_SIDE", 16)
    values, by = mixed(), np.arange(300) % 3
    with pytest.raises(KeyboardInterrupt):
        cv.screen(values, by=by, checkpoint=tmp_path, progress=stop_halfway)
    assert_same(cv.screen(values, by=by, checkpoint=tmp_path), cv.screen(values, by=by))


def test_other_data_options_and_damage_are_refused(tmp_path):
    values = related(100, 10)
    cv.screen(values, checkpoint=tmp_path)
    for data, options in (
        (values + 1, {}),
        (values, {"top": 5}),
        (values, {"given": "x1"}),
        (values, {"targets": 0}),
    ):
        with pytest.raises(cv.DataError, match="other data or other options"):
            cv.screen(data, checkpoint=tmp_path, **options)
    (saved := tmp_path / "screen-0.npz").write_bytes(saved.read_bytes()[:5000])
    with pytest.raises(cv.DataError, match="damaged"):
        cv.screen(values, checkpoint=tmp_path)


def test_a_checkpoint_in_format_1_resumes(tmp_path):
    values = (np.arange(1, 61)[:, None] ** 2 * np.arange(3, 43) % 211).astype(float)
    shutil.copy(Path(__file__).parents[1] / "released" / "checkpoint-1.npz", tmp_path / "screen-0.npz")
    steps = []
    resumed = cv.screen(values, fdr=1, checkpoint=tmp_path, progress=lambda done, _: steps.append(done))
    assert 0 < steps[0] < steps[-1]
    assert_same(resumed, cv.screen(values, fdr=1))
