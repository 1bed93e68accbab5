"""Views of a screen: which variables go together, and what correlation misses."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from covary.data.arrays import Floats
from covary.data.errors import DataError, as_count
from covary.data.names import as_keys, positions, preview
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.marks import dot_style, key_dot
from covary.plot.style import (
    INK,
    MUTED,
    PLAIN,
    SEQUENTIAL,
    beside,
    colour_bar,
    group_styles,
    legend,
    shortened,
)

_MOST_VARIABLES, _MOST_LABELS = 300, 50
_ABSENT = "#E4E4E4"


def mi_matrix(result: Any, variables: Iterable[str] | None = None, *, top: int = 30) -> pd.DataFrame:
    """The numbers of `mi_heatmap`: a square frame in clustered order, NaN for pairs that the result lacks.

    Clusters are by average linkage, with the distance between two variables falling as their MI rises.
    """
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    pairs = _pairs(result, "mi")
    known = pd.unique(pairs.sort_values("mi", ascending=False, kind="stable")[["x", "y"]].to_numpy().ravel())
    if variables is None:
        names = known[: as_count("top", top, 2)].tolist()
    else:
        names = list(dict.fromkeys(known[positions(known.tolist(), as_keys(variables))]))
    if not 2 <= len(names) <= _MOST_VARIABLES:
        raise DataError(f"A heat map shows 2 to {_MOST_VARIABLES} variables, not {len(names):,}.")
    first, second = (pd.Index(names).get_indexer(pd.Index(pairs[side])) for side in "xy")
    shown = (first >= 0) & (second >= 0)
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[first[shown], second[shown]] = matrix[second[shown], first[shown]] = pairs["mi"].to_numpy()[shown]
    # One minus the equivalent correlation is bounded, so that a few very strong pairs do not set the scale.
    distance = 1 - np.sqrt(-np.expm1(-2 * np.maximum(np.nan_to_num(matrix), 0)))
    tree = hierarchy.linkage(squareform(distance, checks=False), "average", optimal_ordering=True)
    order = hierarchy.leaves_list(tree)
    ordered = [names[at] for at in order]
    return pd.DataFrame(matrix[np.ix_(order, order)], ordered, ordered)


def mi_heatmap(
    result: Any, variables: Iterable[str] | None = None, *, top: int = 30, ax: Target = None
) -> Plot:
    """The mutual information among some variables, ordered so that related ones lie together.

    Args:
        result: What `covary.screen` returned, or its table of pairs.
        variables: Those to show; by default the `top` that appear first among the strongest pairs.
    """
    matrix = mi_matrix(result, variables, top=top)
    values, labels, count = matrix.to_numpy(), [shortened(name) for name in matrix.index], len(matrix)
    side = max(2.6, 0.135 * count) + 0.06 * max(map(len, labels))
    with Canvas(ax, (side + 1.2, side + 0.5)) as canvas:
        main = canvas.panel("heatmap")
        palette = colormaps[SEQUENTIAL].with_extremes(bad=_ABSENT)
        image = main.imshow(values, cmap=palette, vmin=0, interpolation="none")
        style = {"fontsize": "x-small" if count > 15 else "small", **PLAIN}
        main.set_xticks(range(count), labels, rotation=90, **style)
        main.set_yticks(range(count), labels, **style)
        main.tick_params(length=0)
        main.spines[:].set_visible(False)
        colour_bar(image, "Mutual information (nats)", beside(main))
        absent = np.isnan(values).sum() > count
        return canvas.finish({}, ["Grey pairs are not among those that the screen kept."] * int(absent))


def mi_against_correlation(result: Any, *, labels: int = 5, ax: Target = None) -> Plot:
    """Each pair's mutual information against its Spearman correlation, coloured by shape.

    The curve is a bivariate normal's. Pairs far above it hold dependence that correlation misses, and the
    furthest `labels` are named.
    """
    pairs = _pairs(result, "mi", "spearman")
    notes = (
        [f"Left out {lost:,} pairs that have no correlation."]
        if (lost := pairs["spearman"].isna().sum())
        else []
    )
    pairs = pairs.dropna(subset=["spearman"])
    if pairs.empty:
        raise DataError("No pair has a correlation, as with categorical variables; try mi_heatmap.")
    shapes = pairs["shape"].astype(str) if "shape" in pairs else pd.Series("", pairs.index)
    kinds = shapes.value_counts().index.tolist()
    with Canvas(ax, (6.4, 4.2)) as canvas:
        main, looks = canvas.panel("pairs"), group_styles(len(kinds))
        for kind, (colour, marker) in zip(kinds, looks, strict=True):
            own = pairs[shapes == kind]
            main.scatter(
                own["spearman"],
                own["mi"],
                color=colour,
                marker=marker,
                **dot_style(max(len(own), len(pairs) // 20), main),
            )
        reach = min(1.0, 1.15 * pairs["spearman"].abs().max()) or 1.0
        along = np.linspace(-reach, reach, 401)
        handles = main.plot(along, normal_information(along), color=MUTED, linewidth=1, linestyle="--")
        main.set(xlim=(-1.03 * reach, 1.03 * reach), ylim=(0, 1.1 * pairs["mi"].max() or 1))
        main.set(xlabel="Spearman correlation", ylabel="Mutual information (nats)")
        keys = {kind: key_dot(*look) for kind, look in zip(kinds, looks, strict=True) if kind}
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        legend(main, [*keys.values(), *handles], [*keys, "bivariate normal"], **place)
        excess = pairs["mi"].to_numpy() - normal_information(pairs["spearman"].to_numpy())
        furthest = np.argsort(-excess, kind="stable")[: min(as_count("labels", labels), _MOST_LABELS)]
        _name_pairs(main, pairs.iloc[furthest[excess[furthest] > 0]])
        return canvas.finish({}, notes)


def normal_information(spearman: Floats) -> Floats:
    """The MI of the bivariate normal with this Spearman correlation, whose Pearson r is 2 sin(pi s / 6)."""
    return -0.5 * np.log1p(-np.minimum((2 * np.sin(np.pi * spearman / 6)) ** 2, 1 - 1e-16))  # type: ignore[no-any-return]


def _name_pairs(ax: Axes, pairs: pd.DataFrame) -> None:
    """Stack the names in the bowl of the curve, where there is room, with a line to each point."""
    heights = np.linspace(0.96, max(0.96 - 0.06 * (len(pairs) - 1), 0.1), len(pairs))
    line = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 1, "shrinkB": 2}
    box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    for height, (_, pair) in zip(heights, pairs.sort_values("mi", ascending=False).iterrows(), strict=True):
        ax.annotate(
            f"{shortened(pair['x'], 22)} \N{EN DASH} {shortened(pair['y'], 22)}",
            (pair["spearman"], pair["mi"]),
            (0.5, height),
            textcoords="axes fraction",
            arrowprops=line | {"relpos": (1.0 if pair["spearman"] > 0 else 0.0, 0.5)},
            **{"ha": "center", "va": "center", "fontsize": "x-small", "color": INK, "bbox": box, **PLAIN},
        )


def _pairs(result: Any, *numbers: str) -> pd.DataFrame:
    pairs = result if isinstance(result, pd.DataFrame) else getattr(result, "pairs", None)
    if not isinstance(pairs, pd.DataFrame) or not {"x", "y", *numbers} <= set(pairs.columns):
        raise DataError(
            f"Expected the result of covary.screen, or a frame with {preview(['x', 'y', *numbers])}."
        )
    if pairs.empty:
        raise DataError("The screen kept no pairs, so there is nothing to draw; fdr=1 keeps them all.")
    return pairs.astype({"x": str, "y": str})
