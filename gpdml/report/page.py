"""Write a report: its HTML pages, and the files of its figures and tables."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from gpdml.config import workspace
from gpdml.data.selection import describe_dataset_changes
from gpdml.report import contents, published, tables
from gpdml.report.data_plots import is_drawn_as_pulls
from gpdml.report.fit_groups import Fits
from gpdml.report.inputs import ReportInputs
from gpdml.report.labels import describe_flavour
from gpdml.report.plots import Plot
from gpdml.report.style import register_font_subset, use_style
from gpdml.report.table_formats import render_html, save_table
from gpdml.report.typeset import format_for_html
from gpdml.results.changes import describe_staleness
from gpdml.support import outputs, parallel

logger = logging.getLogger(__name__)

INDEX_PAGE = "index.html"


def write_report(
    inputs: ReportInputs, output_directory: Path, style: str | None = None, jobs: int | None = None
) -> Path:
    """Write a report.

    Args:
        inputs: The fits, overlays and studies to show.
        output_directory: The directory to create or replace.
        style: The name or the path of a Matplotlib style.
        jobs: The number of worker processes, or None for the default.

    Returns:
        The path of the index page.
    """
    outputs.check_directory_unmodified(output_directory, "a report")
    register_font_subset()
    with use_style(style):  # An unknown style raises an error here, before the slow steps.
        warnings = _collect_warnings(inputs.fits)
    for directory_name, messages in warnings.items():
        for message in messages:
            logger.warning(f"Warning: {directory_name}: {message}")
    comparison = tables.tabulate_comparison(inputs.fits)
    factories: dict[str, Callable] = {
        "comparison": partial(comparison.drop, columns="name"),
        "published": partial(published.tabulate_references, comparison["hadron"]),
        "provenance": partial(tables.tabulate_provenance, inputs.fits),
    }
    figures_by_card = {card_name: contents.select_page_figures(inputs, card_name) for card_name in inputs.fits_by_card}
    for card_name, figures in figures_by_card.items():
        card_factories = figures | dict(contents.list_tables(inputs, card_name))
        factories |= {contents.get_file_name(card_name, name): factory for name, factory in card_factories.items()}

    environment = _create_environment(inputs)
    with outputs.write_directory(output_directory, "a report") as temporary_directory:
        tasks = [
            partial(_write_item, factory, temporary_directory / stem, style) for stem, factory in factories.items()
        ]
        results = parallel.run_tasks(tasks, jobs, total=len(tasks), unit="item")
        rendered_items = dict(zip(factories, results, strict=True))
        for card_name, figures in figures_by_card.items():
            template = environment.get_template("card.html")
            html = template.render(card_name=card_name, figures=figures, rendered_items=rendered_items)
            (temporary_directory / f"{card_name}-card.html").write_text(html, encoding="utf-8")
        template = environment.get_template(INDEX_PAGE)
        html = template.render(comparison=comparison, rendered_items=rendered_items, warnings=warnings)
        (temporary_directory / INDEX_PAGE).write_text(html, encoding="utf-8")
    return output_directory / INDEX_PAGE


def _collect_warnings(fits: Fits) -> dict[str, list[str]]:
    """Return the warnings of each fit, with one more if the fit is stale."""
    warnings = {}
    for name, fit in fits.items():
        warnings[name] = list(fit.warnings)
        staleness = describe_staleness(fit)
        if staleness:
            warnings[name].append(f"{staleness[0].upper()}{staleness[1:]}.")
    return warnings


def _collect_caveats(fits: Fits) -> dict[str, list[str]]:
    return {name: fit.caveats for name, fit in fits.items()}


def _create_environment(inputs: ReportInputs) -> Environment:
    environment = Environment(
        loader=PackageLoader("gpdml.report"), autoescape=True, trim_blocks=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "typeset": format_for_html,
        "render_html": render_html,
        "describe_flavour": describe_flavour,
    }
    environment.globals |= {
        "inputs": inputs,
        "version": workspace.get_code_version(),
        "collect_caveats": _collect_caveats,
        "describe_dataset_changes": describe_dataset_changes,
        "group_by_sentence": _group_by_sentence,
        "is_drawn_as_pulls": is_drawn_as_pulls,
        "pivot_comparison": tables.pivot_comparison,
    }
    return environment


def _write_item(factory: Callable[[], Plot | pd.DataFrame], stem: Path, style: str | None) -> str | dict[str, object]:
    """Write the files of a table or a figure, and return the table's HTML or the layout of the figure's image."""
    item = factory()
    parallel.advance_progress()
    if not isinstance(item, Plot):
        save_table(item, stem)
        return render_html(item)
    png_path, *_ = item.save(stem, style)
    with Image.open(png_path) as image:
        return {"cell_count": item.cell_count, "grid_shape": item.grid_shape, "size": image.size}


def _group_by_sentence(sentences_by_fit: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return the names of the fits to which each sentence applies."""
    fit_names = defaultdict(list)
    for name, sentences in sentences_by_fit.items():
        for sentence in sentences:
            fit_names[sentence].append(name)
    return fit_names
