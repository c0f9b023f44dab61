"""The texts on which the stored hashes of data sets and PDF tables rest.

Saved fits, studies and promoted trials hold these hashes, so no text here may change, whatever the classes are called.
tests/formats/test_hashes.py pins them.
"""

from collections.abc import Sequence

from gpdml.physics.evolution import Qcd
from gpdml.physics.functionals import MellinMoment
from gpdml.physics.observables import Observable

# The variable that every data set's hash holds, as None if it is absent. Others enter only the sets that have them.
HEADER_VARIABLE = "pion_mass"


def serialise_series(observable: Observable, coordinates: Sequence[float]) -> bytes:
    """Return the text of one curve in t."""
    functional = observable.functional
    n = functional.n if isinstance(functional, MellinMoment) else None
    fields = f"flavour={functional.flavour!r}, n={n!r}, mu={functional.mu!r}, relative={functional.relative!r}"
    fields += f", squared={observable.is_squared!r}"
    if observable.kind != "H":
        fields += f", kind={observable.kind!r}"
    return f"Series(observable=Observable({fields}), x={', '.join(map(repr, coordinates)) or None})".encode()


def serialise_experiments(experiments: Sequence[tuple[str, float]]) -> bytes:
    """Return the text of each point's experiment, given as its name and its relative normalisation error."""
    items = [f"Experiment(name={name!r}, normalisation={error!r})" for name, error in experiments]
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})".encode()


def serialise_qcd(qcd: Qcd | None) -> bytes:
    """Return the text of a PDF set's order and coupling."""
    if qcd is None:
        return b"None"
    return f"Qcd(loops={qcd.loops!r}, alpha_s={qcd.alpha_s!r}, masses={qcd.masses!r}, start={qcd.start!r})".encode()
