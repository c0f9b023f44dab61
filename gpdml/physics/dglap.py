"""DGLAP evolution of unit inputs by HOPPET. It keeps global state, so these functions run in a subprocess."""

import numpy as np

from gpdml.physics.knots import KNOTS, compute_knot_weights

# HOPPET's flavours run from tbar to t, with the gluon in the middle.
FLAVOUR_COUNT = 13
GLUON_INDEX = 6
UP_INDEX = 8
# With these steps in ln(1/x) and in ln ln Q, and this order of interpolation, the Les Houches tables are met to 1e-4.
Y_STEP = 0.1
LNLNQ_STEP = 0.1
INTERPOLATION_ORDER = -6
# HOPPET's grid in Q extends beyond the requested scales by these factors.
MIN_SCALE_FACTOR = 0.98
MAX_SCALE_FACTOR = 1.02


def compute_responses(start: float, scales: list[float], loops: int, alpha_s: float, masses: list[float]) -> np.ndarray:
    """Evolve a u quark and a gluon that are 1 at one knot and 0 at the others, for each knot.

    Args:
        start: The initial scale in GeV.
        scales: The final scales in GeV.
        loops: The order of the evolution, where 1 is leading order.
        alpha_s: The coupling at `start`.
        masses: The thresholds of c, b and t in GeV.

    Returns:
        x f(x), as (u or g, scales, flavours, final knots, initial knots).
    """
    import hoppet

    _initialise_hoppet(start, scales, loops, alpha_s, masses)
    input_x = _list_input_nodes()
    basis_functions = compute_knot_weights(np.clip(input_x, KNOTS[0], 1)).T
    responses = np.empty((2, len(KNOTS), len(scales), len(KNOTS), FLAVOUR_COUNT))
    for parton_index, flavour_index in enumerate((UP_INDEX, GLUON_INDEX)):
        flavour_mask = np.arange(FLAVOUR_COUNT) == flavour_index
        for knot_index, basis_function in enumerate(basis_functions):
            values = dict(zip(input_x, np.outer(basis_function, flavour_mask).tolist(), strict=True))
            hoppet.CachedEvolve(lambda x, _, values=values: values[x])
            for scale_index, scale in enumerate(scales):
                responses[parton_index, knot_index, scale_index] = [hoppet.Eval(x, scale) for x in KNOTS.tolist()]
    return responses.transpose(0, 2, 4, 3, 1)


def compute_couplings(
    start: float, scales: list[float], loops: int, alpha_s: float, masses: list[float]
) -> list[float]:
    """Return alpha_s at each of `scales`. The arguments are those of `compute_responses`."""
    import hoppet

    _initialise_hoppet(start, scales, loops, alpha_s, masses)
    return list(map(hoppet.AlphaS, scales))


def _initialise_hoppet(start: float, scales: list[float], loops: int, alpha_s: float, masses: list[float]) -> None:
    import hoppet

    min_scale = MIN_SCALE_FACTOR * min(start, *scales)
    max_scale = MAX_SCALE_FACTOR * max(start, *scales)
    hoppet.SetPoleMassVFN(*masses)
    y_max = np.ceil(-np.log(KNOTS[0]))
    hoppet.StartExtended(
        y_max, Y_STEP, min_scale, max_scale, LNLNQ_STEP, loops, INTERPOLATION_ORDER, hoppet.factscheme_MSbar
    )
    hoppet.PreEvolve(alpha_s, start, loops, 1.0, start)


def _list_input_nodes() -> list[float]:
    """Return the values of x at which HOPPET samples its input, which are the same in every evolution."""
    import hoppet

    nodes: list[float] = []

    def record_node(x: float, _: float) -> list[float]:
        nodes.append(x)
        return [0.0] * FLAVOUR_COUNT

    hoppet.CachedEvolve(record_node)
    return nodes
