"""The scales of an exported LHAPDF set, and the matrix that evolves a member from 2 GeV to each."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpdml.config.card import QUARKS, Card
from gpdml.physics import flavours
from gpdml.physics.constants import INPUT_SCALE_GEV, SCALES_GEV
from gpdml.physics.evolution import Qcd, compute_couplings, compute_evolutions
from gpdml.physics.knots import KNOTS
from gpdml.support.errors import GpdmlError

PARTONS = (*(f"{quark}bar" for quark in reversed(QUARKS)), *QUARKS, "gluon")
PDG_IDS = dict(zip(PARTONS, [*range(-5, 0), *range(1, 6), 21], strict=True))  # in ascending order
# Scales are SCALE_STEP apart in ln ln(Q / LAMBDA_GEV), in which PDFs change at a nearly constant rate.
SCALE_STEP = 0.1
LAMBDA_GEV = 0.25
MIN_SCALES_PER_INTERVAL = 5
THRESHOLD_OFFSET = 1e-7  # A block's ends are evaluated this fraction inside it, because PDFs can jump at a threshold.
MARGIN_GEV = 0.001  # The grid extends this far beyond the stated range, so that a rounded scale stays inside it.
Z_MASS_GEV = 91.1876


@dataclass(frozen=True)
class ScaleGrid:
    """The scales of a set, and the evolution of a member to them.

    Attributes:
        columns: The exported columns of the PDF table.
        blocks: The scales in GeV, with one array for each interval between thresholds.
        pdg_ids: The Particle Data Group's IDs of the partons.
        matrix: The evolution, with shape (scale, parton, knot, column, knot at 2 GeV).
        alpha_s: The coupling at each scale.
        alpha_s_at_z: The coupling at the Z mass, or 0 if it cannot be evolved.
        remarks: Sentences for the description of the set.
    """

    columns: list[str]
    blocks: list[np.ndarray]
    pdg_ids: list[int]
    matrix: np.ndarray
    alpha_s: list[float]
    alpha_s_at_z: float
    remarks: list[str]


def create_scale_grid(card: Card, columns: list[str], qcd: Qcd | None) -> ScaleGrid:
    """Return a grid of all scales if `columns` can be evolved, and otherwise a grid at 2 GeV only.

    Args:
        card: The run card of the fit.
        columns: The columns of the PDF table to export.
        qcd: The evolution settings of the PDF set, if it has any.
    """
    weights_by_id = _compute_parton_weights(card, columns)
    pdg_ids = list(weights_by_id)
    is_complete = set(columns) >= set(card.hadron_columns)
    remarks = []
    if not is_complete:
        components = [name for name in card.components if card.get_component_columns(name)[0] in columns]
        remarks.append(f"It holds only the components {', '.join(components)}; all else reads as zero.")
    weight_matrix = [[weights.get(column, 0) for weights in weights_by_id.values()] for column in columns]
    unevolved_matrix = np.einsum("cp,kl->plck", weight_matrix, np.eye(len(KNOTS)), order="C")

    if qcd and not qcd.unsupported_reason and (is_complete or set(columns) == card.valence_numbers.keys()):
        blocks = _create_blocks(qcd)
        scales = np.hstack([_offset_ends(block) for block in blocks]).tolist()
        matrix = np.empty((len(scales), *unevolved_matrix.shape))
        for scale_matrix, evolution in zip(matrix, compute_evolutions(qcd, scales), strict=True):
            for parton_matrix, weights in zip(scale_matrix, weights_by_id.values(), strict=True):
                column_matrices = evolution.compute_column_matrices(weights, columns, card.valence)
                np.stack(list(column_matrices.values()), 1, out=parton_matrix)
        matrix[np.equal(scales, INPUT_SCALE_GEV)] = unevolved_matrix  # HOPPET's grid would smooth it slightly.
        *alpha_s, alpha_s_at_z = compute_couplings(qcd, [*scales, Z_MASS_GEV])
        return ScaleGrid(columns, blocks, pdg_ids, matrix, alpha_s, alpha_s_at_z, remarks)

    block = (INPUT_SCALE_GEV + MARGIN_GEV * np.arange(-2, 3)).round(6)  # LHAPDF needs several scales.
    matrix = np.stack([unevolved_matrix] * len(block))
    remarks.append(f"This fit cannot be evolved, so the set holds Q = {INPUT_SCALE_GEV:g} GeV alone.")
    alpha_s = [qcd.alpha_s if qcd else 0.0] * len(block)
    alpha_s_at_z = 0.0
    if qcd:
        with suppress(GpdmlError):  # A set at one scale must not need HOPPET.
            [alpha_s_at_z] = compute_couplings(qcd, [Z_MASS_GEV])
    return ScaleGrid(columns, [block], pdg_ids, matrix, alpha_s, alpha_s_at_z, remarks)


def _compute_parton_weights(card: Card, columns: list[str]) -> dict[int, dict[str, float]]:
    """Return the nonzero weights of `columns` in each parton that has any, by PDG ID."""
    weights_by_id = {}
    for parton, pdg_id in PDG_IDS.items():
        weights = flavours.get_parton_weights(card, parton, None)
        nonzero_weights = {column: weights[column] for column in columns if weights.get(column)}
        if nonzero_weights:
            weights_by_id[pdg_id] = nonzero_weights
    return weights_by_id


def _create_blocks(qcd: Qcd) -> list[np.ndarray]:
    min_scale, max_scale = SCALES_GEV
    thresholds = [mass for mass in qcd.masses if INPUT_SCALE_GEV < mass < max_scale]
    edges = [round(min_scale - MARGIN_GEV, 6), *thresholds, max_scale + MARGIN_GEV]
    return [_create_block(lower, upper) for lower, upper in pairwise(edges)]


def _create_block(lower: float, upper: float) -> np.ndarray:
    """Return the scales from `lower` to `upper` in GeV, including `INPUT_SCALE_GEV` if it lies between them."""
    edges = [lower, INPUT_SCALE_GEV, upper] if lower < INPUT_SCALE_GEV < upper else [lower, upper]
    scales = [lower]
    for start, end in pairwise(edges):
        log_start = np.log(start / LAMBDA_GEV)
        log_end = np.log(end / LAMBDA_GEV)
        scale_count = max(MIN_SCALES_PER_INTERVAL, int(np.log(log_end / log_start) / SCALE_STEP) + 2)
        inner_logs = np.geomspace(log_start, log_end, scale_count)[1:-1]
        scales += [*(LAMBDA_GEV * np.exp(inner_logs)).round(5), end]
    return np.array(scales)


def _offset_ends(block: np.ndarray) -> np.ndarray:
    return block.clip(block[0] * (1 + THRESHOLD_OFFSET), block[-1] * (1 - THRESHOLD_OFFSET))
