"""Four held-out forms of H / PDF, written after the model and its prior were fixed. Two have structure in x.

Each function's name is also the key of its random stream.
"""

import numpy as np


def shoulder(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return a monopole whose size has a broad bump around x = 0.35."""
    return 1 / (1 + minus_t * (1.1 - x) * (1 + 0.6 * np.exp(-(((x - 0.35) / 0.15) ** 2))))


def two_regions(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return a dipole that is twice as large in area below x = 0.3 as above, with a smooth step between."""
    return (1 + minus_t * (0.5 + 0.5 / (1 + np.exp((x - 0.3) / 0.05))) * (1 - 0.5 * x)) ** -2


def soft_regge(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return a Regge trajectory that bends, as the logarithm of 1 + |t| does."""
    return np.exp(np.log1p(minus_t) * (1 - x) ** 0.5 * np.log(x))


def gauss_and_pole(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return a pole times a Gaussian that shrinks with x."""
    return np.exp(-0.5 * minus_t * (1 - x) ** 2) / (1 + 0.6 * minus_t * (1 - 0.7 * x))


FORMS = {form.__name__: form for form in (shoulder, two_regions, soft_regge, gauss_and_pole)}
