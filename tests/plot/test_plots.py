import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import covary as cv

NAME = r"$\nonsense{ & <b>$"
TRUTH = cv.Normal([0, 1, 2], 0.6 + 0.4 * np.eye(3), names=[NAME, "y", "z"])
FRAME = pd.DataFrame(TRUTH.sample(300, rng=0), columns=TRUTH.names).assign(kind=np.tile(["$a$", "b"], 150))
COUNTS = np.random.default_rng(0).poisson(np.exp(TRUTH.sample(2000, rng=1)[:, :2] - 1.5))

PLOTS = {
    **{
        kind: lambda ax, kind=kind: cv.plot.joint(FRAME, NAME, "y", kind=kind, ax=ax)
        for kind in ("scatter", "density", "histogram", "contour", "surface")
    },
    "groups": lambda ax: cv.plot.joint(FRAME, NAME, "y", by="kind", kind="contour", ax=ax),
    "categories": lambda ax: cv.plot.joint(FRAME, "kind", NAME, ax=ax),
    "distribution": lambda ax: cv.plot.joint(TRUTH, NAME, "y", ax=ax),
    "ellipses": lambda ax: cv.plot.ellipses(FRAME, NAME, "y", ax=ax),
    "ellipsoids": lambda ax: cv.plot.ellipses(FRAME, NAME, "y", "z", ax=ax),
    "corner": lambda ax: cv.plot.corner(FRAME, by="kind", ax=ax),
    "heat map": lambda ax: cv.plot.mi_heatmap(cv.screen(FRAME), ax=ax),
    **{
        plot.__name__: lambda ax, plot=plot: plot(FRAME, NAME, "y", ax=ax)
        for plot in (cv.plot.draws, cv.plot.slices, cv.plot.conditional, cv.plot.independence, cv.plot.sweep)
    },
}


@pytest.mark.parametrize("name", PLOTS)
def test_names_are_drawn_as_typed(name, tmp_path):
    PLOTS[name](Figure(figsize=(9, 5))).save(tmp_path / "plot.svg")
    assert r"$\nonsense{ &amp; &lt;b&gt;$" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(("suffix", "magic"), [(".png", b"\x89PNG"), (".pdf", b"%PDF")])
def test_drawing_in_given_axes(suffix, magic, tmp_path):
    left, right = Figure().subplots(1, 2)
    assert cv.plot.qq(FRAME, "y", "z", ax=left).ax is left
    cv.plot.mi_against_correlation(cv.screen(FRAME), ax=right).save(tmp_path / f"plot{suffix}", dpi=50)
    assert (tmp_path / f"plot{suffix}").read_bytes().startswith(magic)


def contour(**options):
    plot = cv.plot.joint(FRAME, "y", "z", kind="contour", masses=0.95, ax=Figure(), **options)
    return next(patch for patch in plot.ax.patches if "95%" in patch.get_label()).get_path()


def test_a_contour_holds_its_mass_whatever_the_view():
    assert 0.93 < contour().contains_points(TRUTH.marginal("y", "z").sample(5000, rng=2)).mean() < 0.985
    np.testing.assert_array_equal(contour(limits=(1, 2)).vertices, contour().vertices)


def test_counts_are_never_smoothed_between_integers():
    (model,) = cv.plot.joint(COUNTS, ax=Figure()).models.values()
    assert isinstance(model, cv.Histogram)
    assert np.allclose(np.concatenate(model.edges)[1:5] % 1, 0.5)


def test_zeros_on_a_log_scale():
    with pytest.raises(cv.DataError, match=rf"{(COUNTS[:, 0] == 0).sum():,} of .*log1p"):
        cv.plot.joint(COUNTS, scale="log", ax=Figure())
    assert cv.plot.joint(COUNTS, scale="log1p", ax=Figure()).ax.get_xlim()[0] < 0


def test_many_points_become_a_heat_map():
    assert list(cv.plot.joint(TRUTH.sample(200_000, rng=0), 0, 1, ax=Figure()).models) == ["histogram"]
