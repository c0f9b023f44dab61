"""Export a saved fit in the formats of other programs."""

from gpdml.physics.observables import create_observable
from gpdml.results.fit import Fit


def describe_fit(fit: Fit) -> str:
    """Return the description that every export includes: the inputs of `fit`, their range in |t|, and its caveats."""
    datasets = "; ".join(f"{dataset.label} [{dataset.reference or dataset.name}]" for dataset in fit.inputs.datasets)
    t_limits = ", ".join(
        f"{fit.kinematic_range.get_max_minus_t(create_observable(name, None)):.3g} ({name})"
        for name in fit.inputs.card.components
    )
    return (
        f"Fitted by gpdml {fit.code_version} from: {fit.label}. All is at zero skewness. Data: {datasets}. "
        f"In GeV^2, the data reach |t| = {t_limits}. {' '.join(fit.caveats)}"
    ).strip()
