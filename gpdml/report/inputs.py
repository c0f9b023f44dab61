"""The inputs of a report: its fits grouped by card, its overlays and its studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

from gpdml.config import workspace
from gpdml.data.dataset import DataSet
from gpdml.data.problem import check_card_compatible
from gpdml.data.reader import read_dataset
from gpdml.data.selection import can_fit
from gpdml.report.fit_groups import Fits, get_first_fit, list_datasets
from gpdml.report.labels import format_legend_label
from gpdml.results.fit import Fit
from gpdml.results.saved import load_fit
from gpdml.studies.summary import StudySummary, load_study_summaries
from gpdml.support.errors import ArgumentError
from gpdml.support.files import sanitise_file_name


@dataclass(frozen=True)
class ReportInputs:
    """Everything that a report shows.

    Attributes:
        fits: The fits, by directory name.
        overlays: Further data sets to draw with the fits.
        is_rescaled: Whether each gluon is multiplied by its fitted factor, if it has one.
        study_summaries: The studies from which each card's are selected.
    """

    fits: Fits
    overlays: Sequence[DataSet] = ()
    is_rescaled: bool = False
    study_summaries: Sequence[StudySummary] = field(default_factory=load_study_summaries)

    @classmethod
    def load(
        cls, directories: Sequence[str | PathLike[str]], overlay_paths: Sequence[Path] = (), is_rescaled: bool = False
    ) -> Self:
        """Load saved fits and overlays.

        Args:
            directories: The directories of the fits, in order. If it is empty, all the fits in results/ are loaded.
            overlay_paths: The data tables to draw with the fits.
            is_rescaled: Whether to multiply each gluon by its fitted factor.

        Raises:
            ArgumentError: If there is no fit, or if `is_rescaled` is set and no fit has a gluon factor.
        """
        fits = _load_fits(directories)
        overlays = list(map(read_dataset, overlay_paths))
        for dataset in overlays:
            if not any(can_fit(fit.inputs.card, dataset) for fit in fits.values()):
                check_card_compatible(get_first_fit(fits).inputs.card, dataset)
        if is_rescaled and not any(fit.has_gluon_factor for fit in fits.values()):
            raise ArgumentError("--rescaled has no effect: none of these fits has data on A_g at 2 GeV")
        return cls(fits, overlays, is_rescaled)

    @cached_property
    def fits_by_card_and_directory(self) -> Mapping[str, Fits]:
        """The fits by card name and then by directory name, rescaled if `is_rescaled` is set."""
        groups: dict[str, dict[str, Fit]] = {}
        card_names: dict[tuple, str] = {}
        for directory_name, fit in self.fits.items():
            card = fit.inputs.card
            # A card that was edited between two fits can have other functions, which cannot share a figure.
            signature = (card.name, card.hadron, *card.functions)
            unique_name = directory_name if card.name in groups else card.name
            card_name = card_names.setdefault(signature, sanitise_file_name(unique_name))
            group = groups.setdefault(card_name, {})
            group[directory_name] = fit.rescaled() if self.is_rescaled and fit.has_gluon_factor else fit
        return groups

    @cached_property
    def fits_by_card(self) -> Mapping[str, Fits]:
        """The same fits by card name and then by legend label."""
        return {card_name: _label_fits(fits) for card_name, fits in self.fits_by_card_and_directory.items()}

    def get_main_fits(self, card_name: str) -> Fits:
        """Return a card's fits with the tuned recipe, or all its fits if there are none."""
        fits = self.fits_by_card[card_name]
        return {label: fit for label, fit in fits.items() if fit.recipe.samples_posterior} or fits

    def list_overlays(self, card_name: str) -> list[DataSet]:
        """Return a card's fitted data sets of moments or GPDs, followed by the compatible `overlays`."""
        fits = self.get_main_fits(card_name)
        card = get_first_fit(fits).inputs.card
        fitted_datasets = [
            dataset
            for dataset in list_datasets(fits)
            if any(observable.constrains_x for observable in dataset.observables)
        ]
        return fitted_datasets + [dataset for dataset in self.overlays if can_fit(card, dataset)]

    def select_studies(self, card_name: str) -> dict[str, StudySummary]:
        """Return a card's study in each recipe, under the key "study" or "paper-study".

        It is the study whose trials the fits use, or else the last one. Among equals, the study with the PDF set of
        the first fit is preferred.
        """
        fits = self.fits_by_card[card_name]
        problem = get_first_fit(fits).inputs
        used_names = {fit.plan.promoted.study for fit in fits.values() if fit.plan}
        summaries = [summary for summary in self.study_summaries if summary.card == problem.card.name]
        # Promoted studies are listed first. An unpromoted local study can have the name of a bundled one.
        used_summaries = [summary for summary in summaries if summary.study in used_names]
        selected: dict[str, StudySummary] = {}
        for candidates in (used_summaries, reversed(summaries)):
            for summary in sorted(candidates, key=lambda candidate: candidate.pdf != problem.pdf.name):
                selected.setdefault("study" if summary.has_errors else "paper-study", summary)
        return {key: selected[key] for key in ("study", "paper-study") if key in selected}


def _load_fits(directories: Sequence[str | PathLike[str]]) -> Fits:
    """Return the sorted fits by directory name, or by path where two directories have the same name."""
    paths = list(dict.fromkeys(map(Path, directories))) or workspace.list_saved_fits()
    if not paths:
        raise ArgumentError("there is no fit in results/; create one with `dvc repro` or `gpdml fit`")
    names = [path.resolve().name for path in paths]
    fits = {}
    for name, path in zip(names, paths, strict=True):
        unique_name = name if names.count(name) == 1 else str(path)
        fits[unique_name] = load_fit(path)
    if directories:
        return dict(sorted(fits.items(), key=lambda item: not item[1].recipe.samples_posterior))
    return dict(sorted(fits.items(), key=lambda item: _get_sort_key(*item)))


def _get_sort_key(directory_name: str, fit: Fit) -> tuple:
    """Return a key that sorts the tuned recipe first, then the pion, small cards, default names and measured data."""
    card = fit.inputs.card
    return (
        not fit.recipe.samples_posterior,
        card.hadron != "pion",
        len(card.components),
        directory_name != fit.name,
        fit.inputs.has_stand_in,
    )


def _label_fits(fits_by_directory: Fits) -> Fits:
    return {format_legend_label(directory_name, fit): fit for directory_name, fit in fits_by_directory.items()}
