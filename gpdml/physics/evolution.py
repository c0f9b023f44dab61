"""Evolution in the scale. At zero skewness H evolves as a PDF does, so one matrix applies to all members and all t."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec

import numpy as np

from gpdml.config.card import GLUON, QUARKS, get_valence_column
from gpdml.physics import dglap
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.support import isolated
from gpdml.support.errors import ArgumentError, DataError

ALWAYS_ACTIVE_THRESHOLD_GEV = 1.0  # It is below every scale of the evolution.
NNLO_LOOPS = 3
MAX_LOOPS = 4


@dataclass(frozen=True)
class Qcd:
    """A PDF set's order and coupling.

    Attributes:
        loops: The order of the evolution, where 1 is leading order.
        alpha_s: The coupling at `start`.
        masses: The thresholds of c, b and t in GeV.
        start: The initial scale in GeV.
        coupling_loops: The order at which the coupling runs, or None if that is `loops`.
    """

    loops: int
    alpha_s: float
    masses: tuple[float, float, float]
    start: float = INPUT_SCALE_GEV
    coupling_loops: int | None = None

    @property
    def unsupported_reason(self) -> str:
        """Why HOPPET cannot reproduce the set's evolution, or an empty string if it can."""
        if not 1 <= self.loops <= MAX_LOOPS:
            return f"its OrderQCD is {self.loops - 1}, and HOPPET evolves only from LO (0) to N3LO ({MAX_LOOPS - 1})"
        if self.coupling_loops:
            return (
                f"its AlphaS_OrderQCD is {self.coupling_loops - 1} and its OrderQCD is {self.loops - 1}, and HOPPET "
                "runs the coupling at the order of the evolution"
            )
        return ""


@dataclass(frozen=True, eq=False)
class EvolutionOperator:
    """Matrices (final knots, initial knots) that evolve x H.

    With q± = q ± qbar, each active quark evolves as

        q+ -> non_singlet q+ + from_quarks (the sum of all q+) + from_gluon g
        q- -> valence q- + from_all_valence (the sum of all q-)

    Attributes:
        valence: The contribution of q- to itself.
        from_all_valence: The contribution of the sum of all q- to each, or None below NNLO.
        non_singlet: The contribution of q+ to itself.
        from_quarks: The contribution of the sum of all q+ to each quark's q+, and to the gluon.
        from_gluon: The contribution of the gluon to each quark's q+, and to itself.
    """

    valence: np.ndarray
    from_all_valence: np.ndarray | None
    non_singlet: np.ndarray
    from_quarks: dict[str, np.ndarray]
    from_gluon: dict[str, np.ndarray]

    def compute_column_matrices(
        self, parton_weights: Mapping[str, float], columns: Sequence[str], valence_quarks: Collection[str]
    ) -> dict[str, np.ndarray]:
        """Return the matrices that take columns at the initial scale to a weighted sum of columns at the final one.

        Args:
            parton_weights: The weight of each column in the sum at the final scale.
            columns: The columns at the initial scale.
            valence_quarks: The hadron's valence quarks, such as u and dbar.

        Returns:
            A matrix (final knots, initial knots) for each of `columns`, and from NNLO on for each valence column too.
        """
        # A quark's sea is q+ less q-, so the weight of its sea is that of its q+.
        plus_weights = {quark: parton_weights.get(f"{quark}_sea", 0.0) for quark in QUARKS}
        plus_weights[GLUON] = parton_weights.get(GLUON, 0.0)

        def get_minus_weight(column: str) -> float:
            return parton_weights.get(column, 0.0) - plus_weights[column[0]]

        singlet = sum(weight * self.from_quarks[parton] for parton, weight in plus_weights.items())
        matrices = {}
        for column in columns:
            if column == GLUON:
                matrix = sum(weight * self.from_gluon[parton] for parton, weight in plus_weights.items())
            else:
                matrix = singlet + plus_weights[column[0]] * self.non_singlet
            if column.endswith("_v"):
                matrix = matrix + get_minus_weight(column) * self.valence
            matrices[column] = np.asarray(matrix)
        if self.from_all_valence is not None:  # An antiquark's valence column is -(q - qbar).
            signs = {get_valence_column(quark): -1 if quark.endswith("bar") else 1 for quark in valence_quarks}
            total_minus_weight = sum(sign * get_minus_weight(column) for column, sign in signs.items())
            if total_minus_weight:
                for column, sign in signs.items():
                    matrices[column] = matrices.get(column, 0) + total_minus_weight * sign * self.from_all_valence
        return matrices


@lru_cache(maxsize=16)
def get_evolution(qcd: Qcd, mu: float) -> EvolutionOperator:
    """Return the evolution to the scale `mu` in GeV. It is cached, and raises what `compute_evolutions` raises."""
    return compute_evolutions(qcd, [mu])[0]


def compute_evolutions(qcd: Qcd, scales: Sequence[float]) -> list[EvolutionOperator]:
    """Return the evolution to each of `scales` in GeV, for little more than the cost of one.

    Raises:
        ArgumentError: If HOPPET is not installed, so that only the initial scale is available.
        DataError: If `qcd` has an `unsupported_reason`.
    """
    up_responses, gluon_responses = _call_hoppet(dglap.compute_responses, qcd, scales)
    return [
        _create_operator(up_response, gluon_response, qcd.loops)
        for up_response, gluon_response in zip(up_responses, gluon_responses, strict=True)
    ]


def compute_couplings(qcd: Qcd, scales: Sequence[float]) -> list[float]:
    """Return alpha_s at each of `scales` in GeV."""
    return _call_hoppet(dglap.compute_couplings, qcd, scales)


def _call_hoppet[T](function: Callable[..., T], qcd: Qcd, scales: Sequence[float]) -> T:
    """Call a `function` of `dglap` in a subprocess."""
    if qcd.unsupported_reason:
        raise DataError(f"the PDF set can be used only at {qcd.start:g} GeV: {qcd.unsupported_reason}")
    if not find_spec("hoppet"):
        raise ArgumentError(
            f"scales other than {qcd.start:g} GeV need HOPPET, which is not installed. It has wheels for Python 3.14 "
            "on Linux (x86-64) and macOS 15 (ARM), where it is installed with gpdml. On another platform or Python, "
            "`pip install hoppet` needs a Fortran compiler such as gfortran"
        )
    # A quark that is active at the start stays so below its threshold: at t < 0 it still carries momentum there.
    charm, bottom, top = qcd.masses
    masses = [ALWAYS_ACTIVE_THRESHOLD_GEV if charm <= qcd.start else charm, bottom, top]
    return isolated.call_in_new_interpreter("HOPPET", function, qcd.start, list(scales), qcd.loops, qcd.alpha_s, masses)


def _create_operator(up_response: np.ndarray, gluon_response: np.ndarray, loops: int) -> EvolutionOperator:
    """Decompose the responses to a u quark and to a gluon, which are each (flavours, final knots, initial knots)."""
    from_up = _compute_plus_responses(up_response)
    d_valence = _compute_minus_response(up_response, "d")
    u_valence = _compute_minus_response(up_response, "u")
    return EvolutionOperator(
        valence=u_valence - d_valence,
        from_all_valence=d_valence if loops >= NNLO_LOOPS else None,
        non_singlet=from_up["u"] - from_up["d"],
        from_quarks=from_up | {"u": from_up["d"]},
        from_gluon=_compute_plus_responses(gluon_response),
    )


def _compute_plus_responses(response: np.ndarray) -> dict[str, np.ndarray]:
    """Return the response of each quark's q + qbar, and that of the gluon."""
    responses = {
        quark: response[dglap.GLUON_INDEX + offset] + response[dglap.GLUON_INDEX - offset]
        for offset, quark in enumerate(QUARKS, 1)
    }
    responses[GLUON] = response[dglap.GLUON_INDEX].copy()
    return responses


def _compute_minus_response(response: np.ndarray, quark: str) -> np.ndarray:
    """Return the response of q - qbar."""
    offset = QUARKS.index(quark) + 1
    return response[dglap.GLUON_INDEX + offset] - response[dglap.GLUON_INDEX - offset]
