"""The closure tests of docs/bands.md: `python -m benchmarks.coverage [--sets N] [CASE]...`.

Run it in a workspace. The case `nucleon` needs the card and the data of docs/nucleon.md there.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple
from unittest.mock import patch

import pandas as pd

from benchmarks.truths import FORMS as HELD_OUT_FORMS
from gpdml.analyses import truths
from gpdml.analyses.closure import POOLED_TRUTH_NAME, ClosureTest, compute_coverage
from gpdml.config.loading import load_card
from gpdml.fitting.workflow import plan_fits

DEFAULT_SET_COUNT = 10
DEFAULT_MEMBER_COUNT = 40
# The planned data sets that constrain the dependence on x, by card.
X_DEPENDENT_DATASETS = {
    "quark": ("lattice_a20", "lattice_a30", "lattice_h"),
    "gluon": ("lattice_gluon_a30", "lattice_gluon_h"),
    "pion": ("lattice_a30_3gev", "lattice_gluon_a30"),
    "kaon": ("lattice_kaon_a30",),
}


class Case(NamedTuple):
    """The inputs of one closure test. The default truths are those of `gpdml closure`."""

    card_name: str
    planned_names: tuple[str, ...] = ()
    truth_names: tuple[str, ...] = tuple(truths.FORMS)


def create_cases() -> dict[str, Case]:
    """Return the cases by name."""
    cases = {}
    for card_name, planned_names in X_DEPENDENT_DATASETS.items():
        cases[card_name] = Case(card_name)
        cases[f"{card_name}-x"] = Case(card_name, planned_names)
    for card_name in ("quark", "gluon"):
        cases[f"{card_name}-later"] = Case(card_name, (), tuple(HELD_OUT_FORMS))
        cases[f"{card_name}-later-x"] = Case(card_name, X_DEPENDENT_DATASETS[card_name], tuple(HELD_OUT_FORMS))
    cases["nucleon"] = Case("nucleon", (), ("regge", "diehl-kroll", "holographic", "pole"))
    return cases


def run_case(case: Case, set_count: int, member_count: int) -> pd.DataFrame:
    """Return the result of `ClosureTest.run` for `case`, with its card's first PDF set."""
    card = load_card(case.card_name)
    [plan] = plan_fits(card, card.pdfs[:1], members=member_count)
    with patch.dict(truths.FORMS, HELD_OUT_FORMS):
        return ClosureTest.from_names(plan, case.truth_names, set_count, case.planned_names).run()


def format_rows(case_name: str, points: pd.DataFrame, member_count: int) -> Iterator[str]:
    """Yield a Markdown row for each flavour and each quantity other than H."""
    failed_fraction = points.groupby(["truth", "set"])["members_failed"].first().mean() / member_count
    coverage = compute_coverage(points[points["quantity"] != "H"])
    for (quantity, flavour), rows in coverage.groupby(["quantity", "flavour"]):
        [pooled] = rows[rows["truth"] == POOLED_TRUTH_NAME].itertuples()
        worst = rows.sort_values("coverage_95").iloc[0]
        yield (
            f"| {case_name} | {quantity} | {flavour} | {pooled.coverage_68:.0%} | {pooled.coverage_95:.0%} | "
            f"{worst.coverage_95:.0%} ({worst.truth}) | {pooled.bias:+.2f} | {pooled.width_68:.3f} | "
            f"{failed_fraction:.1%} |"
        )


def main() -> None:
    """Run the selected cases, and print their table."""
    cases = create_cases()
    parser = argparse.ArgumentParser()
    parser.add_argument("--sets", type=int, default=DEFAULT_SET_COUNT)
    parser.add_argument("--members", type=int, default=DEFAULT_MEMBER_COUNT)
    parser.add_argument("cases", nargs="*", default=[name for name in cases if name != "nucleon"])
    arguments = parser.parse_args()
    print("| Case | Quantity | Flavour | 68% | 95% | Worst truth's 95% | Bias | Width | Failed |")
    for case_name in arguments.cases:
        points = run_case(cases[case_name], arguments.sets, arguments.members)
        print(*format_rows(case_name, points, arguments.members), sep="\n", flush=True)


if __name__ == "__main__":
    main()
