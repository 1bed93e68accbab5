import json
from pathlib import Path

import pytest

import covary as cv

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize(("name", "logpdf"), json.loads((RELEASED / "models.json").read_text()).items())
def test_released_files_still_open(name, logpdf):
    model = cv.load(RELEASED / name)
    assert model.names == ("a", "b")
    assert model.logpdf([[0, 0], [0.9, 0.5]]) == pytest.approx(logpdf, abs=1e-3)


def test_a_released_fit_keeps_its_record():
    assert cv.load(RELEASED / "normal-1.npz").n == cv.load(RELEASED / "mixture-1.npz").n == 40


@pytest.mark.parametrize("kept", [0, 0.3, 0.95])
def test_a_cut_file_is_refused(kept, tmp_path):
    content = (RELEASED / "kde-1.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(cv.DataError, match=r"cut\.npz"):
        cv.load(tmp_path / "cut.npz")


def test_a_newer_file_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr("covary.distributions.storage.VERSION", 99)
        cv.Normal(0, 1).save(tmp_path / "new.npz")
    with pytest.raises(cv.DataError, match="newer"):
        cv.load(tmp_path / "new.npz")
