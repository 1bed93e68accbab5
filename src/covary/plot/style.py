"""Colours, labels, ticks and keys. No global matplotlib setting is changed."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LogNorm

from covary.data.arrays import Floats
from covary.plot.scales import LOG, LOG1P
from covary.plot.variable import Variable

# Okabe and Ito's (2008) colours, which people with any common colour blindness can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, MUTED, PALE = "#222222", "#666666", "#B4BEC8"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

#: Options that stop matplotlib from reading a user's text as mathematics or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def group_styles(count: int) -> list[tuple[Any, str]]:
    """A colour and a marker for each group. Past six, the colours are Petroff's (2021)."""
    colours = [BLUE, RED, GREEN, PINK, ORANGE, SKY] if count <= 6 else mpl.color_sequences["petroff10"]
    return [(colours[at % len(colours)], "o^s"[at // len(colours)]) for at in range(count)]


def readable(text: str) -> str:
    """The text without control characters, which have no glyph and would corrupt an SVG."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def shortened(text: str, most: int = 28) -> str:
    """The text with its middle left out if it is long, since names often differ only at their ends."""
    text = readable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - most // 2 - 1) :]}"


def wrapped(text: str, width: int = 42) -> str:
    return textwrap.fill(shortened(text, 3 * width), width)


def percent(share: float) -> str:
    digits = max(3, 1 - int(np.log10(max(1 - share, 1e-15))))  # enough that it never reads 100%
    return f"{100 * share:.{digits}g}%"


def title(ax: Axes, text: str) -> None:
    ax.set_title(wrapped(text, 36), fontsize="medium", **PLAIN)


def dress(ax: Axes, x: Variable | None, y: Variable | None, *, width: int = 42) -> None:
    """Give each axis its variable's scale, view, ticks and name, wrapped at `width` letters."""
    for letter, axis, variable in (("x", ax.xaxis, x), ("y", ax.yaxis, y)):
        if variable is None:
            continue
        if variable.scale is LOG:
            getattr(ax, f"set_{letter}scale")("log")
        elif variable.scale is LOG1P:
            getattr(ax, f"set_{letter}scale")("function", functions=(_safe_log1p, np.expm1))
        _ticks(axis, variable)
        getattr(ax, f"set_{letter}lim")(variable.scale.inverse(variable.view))
        axis.set_label_text(wrapped(variable.name, width), **PLAIN)


def legend(
    ax: Axes, handles: Sequence[Artist], labels: Sequence[str], heading: str = "", **place: Any
) -> None:
    key = ax.legend(
        handles,
        [shortened(label, 40) for label in labels],
        title=shortened(heading) or None,
        **{
            "fontsize": "small",
            "title_fontsize": "small",
            "frameon": False,
            "alignment": "left",
            "handletextpad": 0.5,
            **place,
        },
    )
    for text in (*key.get_texts(), key.get_title()):
        text.set(**PLAIN)


def colour_bar(colours: ScalarMappable, label: str, cax: Axes, **options: Any) -> Colorbar:
    bar = cax.figure.colorbar(colours, cax=cax, **options)
    bar.set_label(label, fontsize="small", **PLAIN)
    bar.outline.set_visible(False)
    cax.tick_params(labelsize="small", length=2)
    if isinstance(colours.norm, LogNorm):
        bar.minorticks_off()
        bar.set_ticks(round_numbers(*colours.get_clim()).tolist())
        bar.formatter = ticker.StrMethodFormatter("{x:,.7g}")
    return bar


def beside(ax: Axes) -> Axes:
    """Room for a colour bar to the right of a panel."""
    return ax.inset_axes((1.04, 0.15, 0.04, 0.7))


def _safe_log1p(values: Floats) -> Floats:
    return np.log1p(np.maximum(values, -0.999999))


def _ticks(axis: Axis, variable: Variable) -> None:
    low, high = variable.scale.inverse(variable.view)
    if variable.labels is not None:
        crowded = axis.axis_name == "x" and sum(map(len, variable.labels)) > 30  # type: ignore[attr-defined]
        turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axis.set_ticks(range(len(variable.labels)), map(shortened, variable.labels), **turn, **PLAIN)
    elif variable.scale is LOG and high > 1000 * low:
        axis.set_minor_locator(ticker.NullLocator())
    elif variable.scale in (LOG, LOG1P) and high > 8 * max(low, 0 if variable.scale is LOG else 0.5):
        zero = [0.0] if low <= 0 else []
        axis.set_ticks([*zero, *round_numbers(low if variable.scale is LOG else max(low, 1), high)])
        axis.set_major_formatter(lambda value, _: tick_label(value, high))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        whole = variable.step >= 0.999 and variable.tied
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(ticker.ScalarFormatter())
        axis.set_minor_locator(ticker.NullLocator())


def tick_label(value: float, highest: float) -> str:
    """Thousands are abbreviated on an axis whose numbers would otherwise run into each other."""
    if 1e5 <= highest < 1e12 and abs(value) >= 1000:
        return ticker.EngFormatter(sep="").format_eng(value)
    return f"{value:,.7g}"


def round_numbers(low: float, high: float) -> Floats:
    """1, 2, 5, 10 and so on between positive limits; sparser where the limits are far apart."""
    decades = np.log10(high / low)
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1, 1 + decades // 6)
    numbers = np.outer(powers, [1, 2, 5] if decades < 1.8 else [1, 3] if decades < 2.7 else [1]).ravel()
    return numbers[(numbers >= low * 0.999) & (numbers <= high)]
