"""Assembly of a fit from its trained batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpdml.config import workspace
from gpdml.results.fit import Fit
from gpdml.results.plan import DIVERGED_MESSAGE, FitPlan, Members
from gpdml.support.errors import FitError
from gpdml.support.versions import get_versions

# A member is in a local minimum if its chi^2 exceeds the median by this many interquartile ranges.
OUTLIER_QUARTILE_RANGES = 15
MIN_QUARTILE_RANGE = 2  # of chi^2

BatchArrays = dict[str, np.ndarray]  # the fields of a batch's `Members`, and its networks' weights by `TRIAL/name`


def assemble_fit(plan: FitPlan, batches: Sequence[BatchArrays]) -> Fit:
    """Return the fit of the trained `batches` of `plan`, which are in the order of `plan.batches`.

    Raises:
        FitError: If any member diverged.
    """
    arrays = {}
    for name in dict.fromkeys(name for batch in batches for name in batch):
        arrays[name] = np.concatenate([batch[name] for batch in batches if name in batch])
    weights = {name: array for name, array in arrays.items() if "/" in name}
    members = Members(**{name: array for name, array in arrays.items() if name not in weights})
    _check_no_divergence(members)
    fit = Fit.from_members(
        plan,
        members,
        networks=lambda: weights,
        code=plan.problem.code_hashes,
        code_version=workspace.get_code_version(),
    )
    fit.versions = get_versions()
    if fit.recipe.samples_posterior:
        fit.members = _mark_local_minima(fit)
    return fit


def _check_no_divergence(members: Members) -> None:
    divergences = [failure for failure in members.failure.tolist() if failure.startswith(DIVERGED_MESSAGE)]
    if divergences:
        causes = "".join(dict.fromkeys(failure.removeprefix(DIVERGED_MESSAGE) for failure in divergences))
        advice = causes or "; lower the learning rates"
        raise FitError(f"{len(divergences)} of {len(members)} members diverged, so there is no band{advice}")


@np.errstate(all="ignore")
def _mark_local_minima(fit: Fit) -> Members:
    """Return the members of `fit`, with a failure for each in a local minimum, which only an outlying chi^2 shows."""
    chi2 = len(fit.inputs.values) * fit.members_chi2
    lower_quartile, median, upper_quartile = np.percentile(chi2, [25, 50, 75])
    threshold = median + OUTLIER_QUARTILE_RANGES * max(upper_quartile - lower_quartile, MIN_QUARTILE_RANGE)
    is_new_failure = (chi2 > threshold) & (fit.members.failure == "")
    messages = [f"stuck: its χ² is {member_chi2:.0f}, and the median member's {median:.0f}" for member_chi2 in chi2]
    return replace(fit.members, failure=np.where(is_new_failure, messages, fit.members.failure))
