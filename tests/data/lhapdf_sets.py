"""Writes small LHAPDF6 sets of synthetic power laws. The header always states a pi+, because headers can be wrong."""

from pathlib import Path

import numpy as np
from scipy.special import beta

FLAVOURS = [-2, -1, 1, 2, 21]
VALENCE = {"pi+": [0, 1, 0, 1, 0], "pi-": [1, 0, 1, 0, 0], "proton": [0, 0, 1, 2, 0]}
SCALES_GEV = [1.5, 1.9, 2.4, 3.0]


def write_set(name, member_count, error_type="replicas", level=None, particle="pi-", valence=1.0, x_range=(1e-5, 1.0)):
    directory = Path(name)
    directory.mkdir(parents=True)
    write_info(directory, member_count, error_type, level, x_range)
    x_min, x_max = x_range
    x = np.concatenate([np.geomspace(x_min, 0.1, 40, endpoint=False), np.linspace(0.1, x_max, 60)])
    rng = np.random.default_rng(0)
    variation_type = "replica" if error_type == "replicas" else "error"
    for member in range(member_count):
        a, b, gluon_size = np.array([0.7, 1.2, 1.5]) + 0.04 * rng.standard_normal(3) * (member > 0)
        values = np.outer(valence * x**a * (1 - x) ** b / beta(a, b + 1), VALENCE[particle])
        values += np.outer((1 - x) ** 4, [0.1, 0.1, 0.1, 0.1, gluon_size])
        member_type = "central" if member == 0 else variation_type
        write_member(directory / f"{directory.name}_{member:04d}.dat", member_type, x, values)
    return directory


def write_info(directory, member_count, error_type, level, x_range):
    info = {
        "SetDesc": "Made up",
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": member_count,
        "Particle": 211,
        "Flavors": FLAVOURS,
        "ErrorType": error_type,
        "XMin": x_range[0],
        "XMax": x_range[1],
        "QMin": 1.5,
        "QMax": 3.0,
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": SCALES_GEV,
        "AlphaS_Vals": [0.3] * 4,
        "OrderQCD": 1,
        "AlphaS_OrderQCD": 1,
        "Interpolator": "logcubic",
        "Extrapolator": "continuation",
        "ForcePositive": 0,
    }
    if level:
        info["ErrorConfLevel"] = level
    (directory / f"{directory.name}.info").write_text("".join(f"{key}: {value}\n" for key, value in info.items()))


def write_member(path, member_type, x, values):
    axes = [format_row(x), format_row(SCALES_GEV), " ".join(map(str, FLAVOURS))]
    rows = map(format_row, np.repeat(values, len(SCALES_GEV), axis=0))
    path.write_text("\n".join([f"PdfType: {member_type}", "Format: lhagrid1", "---", *axes, *rows, "---", ""]))


def format_row(values):
    return " ".join(f"{value:.9e}" for value in values)
