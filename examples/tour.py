"""A tour of joint distributions, on simulated responses to a dose.

Usage: python tour.py tour.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import covary as cv

rng = np.random.default_rng(0)
dose, noise = rng.gamma(6, 1 / 3, 2000), rng.normal(0, 0.15, 2000)
responses = {
    "threshold": 1.0 * (dose > 2) + noise,
    "saturation": dose**3 / (1.5 + dose**3) + noise / 2,
    "optimum": np.exp(-2 * (dose - 2) ** 2) + noise,
}
rows = Figure(figsize=(10, 15), layout="constrained").subfigures(5, 1)

# Level sets, with the marginals beside them. Correlation misses the optimum; information does not.
for place, (name, response) in zip(rows[0].subfigures(1, 3), responses.items(), strict=True):
    data = {"dose": dose, name: response}
    kde, normal, histogram = cv.KDE.fit(data), cv.Normal.fit(data), cv.Histogram.fit(data)
    cv.plot.joint(data, kind="contour", ax=place)
    print(
        f"{name}: r = {normal.corr[0, 1]:.2f}, MI = {cv.mutual_information(dose, response):.2f} "
        f"(histogram {histogram.mutual_information():.2f}, KDE {kde.mutual_information():.2f}), "
        f"KL from the normal = {kde.kl(normal):.2f}"
    )

# A conditional is a slice, and a marginal a projection. Independence would make them the same.
print(
    "At dose 2:", kde.condition({"dose": 2}).mean.round(2), "overall:", kde.marginal("optimum").mean.round(2)
)
left, right = rows[1].subfigures(1, 2)
cv.plot.slices(data, at=[1, 2, 3], ax=left)
cv.plot.conditional(data, ax=right)
cv.plot.independence(data, ax=rows[2])

# The bivariate normal as its correlation grows.
for ax, rho in zip(rows[3].subplots(1, 4), (0, 0.5, 0.8, 0.95), strict=True):
    normal = cv.Normal.bivariate(0, 0, 1, 1, rho)
    cv.plot.joint(normal, marginals=False, ax=ax)
    ax.set_title(f"rho = {rho}, MI = {normal.mutual_information():.2f}", fontsize="medium")

# A histogram's bins, like a KDE's bandwidth, trade noise against detail.
cv.plot.sweep(data, model="histogram", factors=(0.3, 1, 3), ax=rows[4]).save(sys.argv[1], dpi=80)
