"""A pair's figures in plain words."""

from typing import TYPE_CHECKING

from covary.distributions.estimate import Estimate
from covary.reporting.wording import format_pvalue

if TYPE_CHECKING:
    from covary.reporting.pair import PairSummary

SHAPE_WORDS = {
    "increasing": "one tends to rise with the other",
    "decreasing": "one tends to fall as the other rises",
    "curved": "the trend turns back on itself, which correlation understates",
    "spread": "one changes the other's spread more than its level, which correlation misses",
    "complex": "it is neither a trend nor a change of spread; look at the figure",
    "groups": "the groups differ",
}
_STRENGTHS = ((0.9, "very strong"), (0.6, "strong"), (0.3, "moderate"), (0.1, "weak"), (0, "very weak"))
_FAMILIES = {"normal": "normal", "mixture": "mixture", "kde": "kernel density"}
_LEVEL = 0.05


def paragraphs(pair: "PairSummary") -> list[str]:
    test, held = pair.test, f", given {pair.given}" if pair.given else ""
    evidence = f"(p = {format_pvalue(test.log10_pvalue)}, {test.n:,} rows)"
    if test.pvalue > _LEVEL:
        lines = [f"There is no evidence that {pair.x} and {pair.y} depend on each other{held} {evidence}."]
    else:
        like = pair.mi.equivalent_correlation
        strength = next(word for least, word in _STRENGTHS if like >= least)
        lines = [
            f"{pair.x} and {pair.y} depend on each other{held} {evidence}.",
            f"The dependence is {strength}: as much information as a normal correlation of {like:.2f}.",
            f"Its shape is {test.shape}: {SHAPE_WORDS[test.shape]}.",
        ]
    measures = {"Pearson r": pair.pearson, "Spearman rho": pair.spearman, "MI (nats)": pair.mi}
    lines += ["", *(_figure(name, estimate) for name, estimate in measures.items() if estimate is not None)]
    if pair.models:
        lines += ["", *_models(pair)]
    return [*lines, *([""] if pair.notes else []), *pair.notes]


def _figure(name: str, estimate: Estimate) -> str:
    low, high = estimate.interval
    rest = "at least; this is all that so many rows can show" if estimate.at_ceiling else ""
    return f"  {name:<13}{estimate.value:7.3f}   {rest or f'95% interval {low:.3f} to {high:.3f}'}"


def _models(pair: "PairSummary") -> list[str]:
    normal, pvalue = pair.models["normal"].value, pair.normal_pvalue or 0.0
    ahead = [name for name, fit in pair.models.items() if fit.value - normal > 2 * fit.uncertainty]
    tested = "normality p " + (f"= {pvalue:.2g}" if pvalue > 1e-300 else "< 1e-300")
    subject = "the values as they stand" if pair.given else "them"
    if ahead:
        best = _FAMILIES[max(ahead, key=lambda name: pair.models[name].value)]
        verdict = f"A normal does not describe {subject}: a {best} predicts new rows better ({tested})."
    elif pvalue < _LEVEL:
        verdict = (
            f"A normal does not quite describe {subject} ({tested}), but no other model is clearly better."
        )
    else:
        verdict = f"A normal describes {subject}, as far as these rows can tell ({tested})."
    rows = [
        f"  {_FAMILIES[name]:<15}{fit.value:9.3f}"
        + ("" if name == "normal" else f"   {fit.value - normal:+.3f} (standard error {fit.uncertainty:.3f})")
        for name, fit in pair.models.items()
    ]
    return [verdict, "Log likelihood per held-out row, and the gain over the normal:", *rows]
