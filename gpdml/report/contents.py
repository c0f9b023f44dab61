"""The figures and tables of a card, and the selection on its page. templates/card.html has the order and captions."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from gpdml.physics.observables import CHARGE_FORM_FACTOR, list_form_factors
from gpdml.report import check_plots, data_plots, form_factor_plots, gpd_plots, study_plots, tables
from gpdml.report.fit_groups import get_first_fit, list_datasets
from gpdml.report.inputs import ReportInputs
from gpdml.report.plots import Plot
from gpdml.results.fit import Fit
from gpdml.support.errors import ArgumentError, suggest_name

PlotFactory = Callable[[], Plot]
TableFactory = Callable[[], pd.DataFrame]

MAX_FIGURES = 12
# While a page has more than MAX_FIGURES figures, these are dropped in this order.
OPTIONAL_FIGURES = (
    "paper-study-trials",
    "q2f",
    "mean-square-b",
    "comparison",
    "study-trials",
    "losses",
    "pdfs",
    "density",
)
# These repeat a table, or are slow to compute, so only `gpdml.report.plot` returns them.
API_ONLY_FIGURES = {"chi2", "budget", "leave-one-out", "study-effects", "paper-study-effects"}
# A page omits these if another card in the report fits a proper subset of its components.
PER_COMPONENT_FIGURES = {"form-factor", "q2f", "pdfs", "comparison", "density", "density-2d", "losses", "study-trials"}
# A page omits these if its data end below LARGE_MINUS_T, because such data hardly constrain them.
LARGE_T_FIGURES = {"q2f", "density-2d"}
LARGE_MINUS_T = 0.5  # GeV²


def get_file_name(card_name: str, name: str) -> str:
    """Return the file name, without a suffix, of the figure or table `name` of a card."""
    return name if "-beside-" in name else f"{card_name}-{name}"


def create_figure_by_name(inputs: ReportInputs, name: str) -> Plot:
    """Return the figure with the file name `name`, or raise ArgumentError if there is none."""
    factories = {
        get_file_name(card_name, figure_name): factory
        for card_name in inputs.fits_by_card
        for figure_name, factory in list_figures(inputs, card_name)
    }
    if name not in factories:
        raise ArgumentError(f"the report of these fits has no figure '{name}'; {suggest_name(name, factories)}")
    return factories[name]()


def select_page_figures(inputs: ReportInputs, card_name: str) -> dict[str, PlotFactory]:
    """Return the factories of the figures on the page of a card, by name."""
    problem = get_first_fit(inputs.fits_by_card[card_name]).inputs
    cards = [get_first_fit(fits).inputs.card for fits in inputs.fits_by_card.values()]
    hidden_names = set(API_ONLY_FIGURES)
    if any(card.hadron == problem.card.hadron and {*card.components} < {*problem.card.components} for card in cards):
        hidden_names |= PER_COMPONENT_FIGURES
    if problem.minus_t.max() < LARGE_MINUS_T:
        hidden_names |= LARGE_T_FIGURES
    figures = {name: factory for name, factory in list_figures(inputs, card_name) if name not in hidden_names}
    for name in OPTIONAL_FIGURES:
        if len(figures) > MAX_FIGURES:
            figures.pop(name, None)
    return figures


def list_figures(inputs: ReportInputs, card_name: str) -> Iterator[tuple[str, PlotFactory]]:
    """Yield the name and the factory of each figure that the fits of a card have."""
    fits = inputs.fits_by_card[card_name]
    main_fits = inputs.get_main_fits(card_name)
    label, fit = next(iter(main_fits.items()))
    datasets = list_datasets(main_fits)
    form_factors = list_form_factors(fit.inputs.card)
    if any(not observable.constrains_x for dataset in datasets for observable in dataset.observables):
        yield "form-factor", partial(data_plots.plot_form_factors, main_fits)
    for number, dataset in enumerate(inputs.list_overlays(card_name), 1):
        yield f"overlay-{number}", partial(data_plots.plot_overlay, main_fits, dataset)
    if CHARGE_FORM_FACTOR in form_factors:
        yield "q2f", partial(data_plots.plot_q2_form_factor, main_fits)
    if any(observable.depends_on_scale for observable in form_factors):
        yield "gravitational", partial(form_factor_plots.plot_gravitational_form_factors, main_fits)
    if fit.inputs.card.has_e:
        yield "sachs", partial(form_factor_plots.plot_sachs_form_factors, main_fits)
        yield "flavours", partial(form_factor_plots.plot_flavour_separation, label, fit)
        yield "spin", partial(form_factor_plots.plot_spin, main_fits)
        yield "gpd-e", partial(gpd_plots.plot_gpd, label, fit, "E")
        yield "polarised-density", partial(gpd_plots.plot_polarised_densities, label, fit)
    yield "pdfs", partial(gpd_plots.plot_pdfs, main_fits)
    yield "gpd", partial(gpd_plots.plot_gpd, label, fit)
    if len(main_fits) > 1:
        yield "comparison", partial(gpd_plots.plot_comparison, main_fits)
    paper_fits = {
        other_label: other_fit
        for other_label, other_fit in fits.items()
        if other_label not in main_fits and other_fit.inputs.pdf.name == fit.inputs.pdf.name
    }
    if paper_fits:
        yield "recipes", partial(gpd_plots.plot_comparison, {label: fit} | paper_fits)
    if fit.recipe.samples_posterior:
        yield "density", partial(gpd_plots.plot_radial_densities, label, fit)
        yield "mean-square-b", partial(gpd_plots.plot_mean_square_b, main_fits)
        yield "density-2d", partial(gpd_plots.plot_planar_densities, label, fit)
        yield "budget", partial(check_plots.plot_error_budget, fit)
        yield "leave-one-out", partial(check_plots.plot_leave_one_out, fit)
        yield from _list_cross_card_figures(inputs, fit)
    if any(dataset.is_measured for dataset in datasets):
        yield "chi2", partial(check_plots.plot_chi2_by_dataset, fits)
    yield "losses", partial(check_plots.plot_losses, fits)
    for prefix, summary in inputs.select_studies(card_name).items():
        yield f"{prefix}-trials", partial(study_plots.plot_good_trials, summary)
        yield f"{prefix}-effects", partial(study_plots.plot_effects, summary)


def list_tables(inputs: ReportInputs, card_name: str) -> Iterator[tuple[str, TableFactory]]:
    """Yield the name and the factory of each table that the fits of a card have."""
    main_fits = inputs.get_main_fits(card_name)
    yield "results", partial(tables.tabulate_results, inputs.fits_by_card[card_name])
    yield "data", partial(tables.tabulate_datasets, inputs.fits_by_card_and_directory[card_name])
    yield "moments", partial(tables.tabulate_moments, main_fits)
    if any(fit.summary.get("factors") for fit in main_fits.values()):
        yield "factors", partial(tables.tabulate_factors, main_fits)
    for prefix, summary in inputs.select_studies(card_name).items():
        names = (prefix, f"{prefix}-values", f"{prefix}-errors")
        # A study can have fewer tables than there are names.
        for name, rows in zip(names, summary.format_tables().values(), strict=False):
            yield name, partial(pd.DataFrame(rows).assign, inputs=summary.inputs)


def _list_cross_card_figures(inputs: ReportInputs, current_fit: Fit) -> Iterator[tuple[str, PlotFactory]]:
    """Yield each figure that compares several cards and whose last fit is `current_fit`."""
    fits_by_component: dict[str, Fit] = {}
    fits_by_hadron: dict[str, Fit] = {}
    for fit in map(get_first_fit, inputs.fits_by_card.values()):
        if not fit.recipe.samples_posterior:
            continue
        card = fit.inputs.card
        for component in ("valence", "gluon"):
            if component in card.components and card.hadron == current_fit.inputs.card.hadron:
                fits_by_component.setdefault(component, fit)
        if CHARGE_FORM_FACTOR in list_form_factors(card):
            fits_by_hadron.setdefault(card.hadron, fit)
    if len(fits_by_component) > 1 and [*fits_by_component.values()][-1] is current_fit:
        yield "quark-beside-gluon", partial(gpd_plots.plot_density_comparison, fits_by_component)
    if len(fits_by_hadron) > 1 and [*fits_by_hadron.values()][-1] is current_fit:
        name = "-beside-".join(reversed(fits_by_hadron))
        yield name, partial(form_factor_plots.plot_hadron_comparison, fits_by_hadron)
