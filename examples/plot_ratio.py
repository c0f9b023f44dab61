"""Plot H / PDF of a saved fit: `python plot_ratio.py results/quark-jam21 ratio.pdf`."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import gpdml

fit_directory, figure_path = sys.argv[1:]
fit = gpdml.load(fit_directory)
x = np.linspace(0.01, 0.99, 99)
minus_t_values = [0.2, 1.0, 2.0]
band = fit.ratio(x, minus_t_values)

for index, minus_t in enumerate(minus_t_values):
    plt.fill_between(x, band.lower[:, index], band.upper[:, index], alpha=0.3)
    plt.plot(x, band.central[:, index], label=f"|t| = {minus_t:g} GeV²")
plt.xlabel("x")
plt.ylabel("H(x, t) / H(x, 0)")
plt.title(fit.label, parse_math=False)
plt.legend()
plt.savefig(figure_path)
