"""How a saved fit's inputs differ from those of a new fit, or from the workspace's."""

from gpdml.config import workspace
from gpdml.config.loading import load_card
from gpdml.config.promoted import load_promoted
from gpdml.data import pdf_sets, selection
from gpdml.data.pdf import read_pdf_table
from gpdml.data.problem import Problem
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan
from gpdml.support.errors import GpdmlError


def describe_input_changes(fit: Fit, plan: FitPlan) -> str:
    """Return how the inputs of `plan` differ from those of `fit`, or "" if they do not.

    A fit of format 1 or 2 has no plan, so only its data and its PDF table are compared.
    """
    old_settings = fit.plan.settings | {"code": fit.code} if fit.plan else {}
    old_settings["PDF table"] = fit.inputs.pdf.hash
    new_settings = plan.settings | {"PDF table": plan.problem.pdf.hash}
    changed_keys = ", ".join(key for key, value in old_settings.items() if value != new_settings.get(key))
    setting_changes = f"other {changed_keys}" if changed_keys else ""
    data_changes = selection.describe_dataset_changes(fit.inputs.dataset_hashes, plan.problem.datasets)
    return "; ".join(filter(None, [data_changes, setting_changes]))


def describe_staleness(fit: Fit) -> str | None:
    """Return how the workspace's inputs differ from those of `fit`, or None if they do not or it lacks the card."""
    inputs = fit.inputs
    pdf_paths = pdf_sets.find_pdf_tables()
    if inputs.card.name not in workspace.find_files("studies", "*.yaml"):
        return None
    try:
        card = load_card(inputs.card.name, recipe=fit.recipe.name)
        pdf = read_pdf_table(pdf_paths[inputs.pdf.name]) if inputs.pdf.name in pdf_paths else inputs.pdf
        problem = Problem(card, selection.select_datasets(card), pdf)
        seed = fit.plan.seed if fit.plan else 0
        changes = describe_input_changes(fit, FitPlan(problem, load_promoted(card, pdf.name), len(fit), seed))
    except GpdmlError as error:
        return f"it could not be compared with the workspace's inputs, as {error}"
    return f"it was not made from the workspace's present inputs ({changes})" if changes else None
