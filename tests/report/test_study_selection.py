"""The selection of the study that a card's page describes."""

from dataclasses import replace

import pytest

from gpdml.config.promoted import load_promoted
from gpdml.report.inputs import ReportInputs
from gpdml.studies.summary import load_study_summaries, save_study_summaries
from tests.helpers import create_problem, train_fit


@pytest.fixture
def fit():
    """A fit whose trial comes from no study."""
    return train_fit(create_problem(), members=2)


def save_local_study(**changes):
    [bundled_summary] = [
        summary for summary in load_study_summaries() if (summary.card, summary.pdf) == ("quark", "jam21")
    ]
    save_study_summaries([bundled_summary.model_copy(update={"trials": 8, **changes})])


@pytest.mark.parametrize("changes", [{}, {"study": "local"}], ids=["same name", "other name"])
def test_used_study_precedes_local_study(fit, changes):
    fit.plan = replace(fit.plan, promoted=load_promoted(fit.inputs.card, "jam21"))
    save_local_study(**changes)
    assert ReportInputs({"quark-jam21": fit}).select_studies("quark")["study"].trials == 200


def test_last_study_is_fallback(fit):
    save_local_study()
    assert ReportInputs({"quark-jam21": fit}).select_studies("quark")["study"].trials == 8
