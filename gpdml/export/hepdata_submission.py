"""A fit's main tables as a HEPData submission (https://hepdata-submission.readthedocs.io)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from gpdml.export import describe_fit
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.physics.nucleon import NEUTRAL_FORM_FACTORS
from gpdml.physics.observables import list_form_factors
from gpdml.physics.queries import select_form_factor
from gpdml.results.band import Band
from gpdml.results.fit import Fit
from gpdml.support import outputs

X_GRID = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
DEFAULT_MINUS_T = (0.0, 0.1, 0.2, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0)  # GeV^2
FORWARD_AXES = {"-t": [0.0]}
UNITS = {"-t": "GeV^2", "radius": "fm", "<r^2>": "fm^2", "<b^2>": "fm^2"}
MIN_ERROR_WIDTH = 1e-12  # HEPData rejects an error of zero, which F has at t = 0.
# HEPData rejects a file that the submission does not list, and `tar czf s.tar.gz *` omits a hidden file.
VISIBLE_CHECKSUM_FILE_NAME = "gpdml-files.json"
CHECKSUM_RESOURCE = {
    "description": "Hashes of these files, as gpdml wrote them.",
    "location": VISIBLE_CHECKSUM_FILE_NAME,
}


class SubmissionTable(NamedTuple):
    """One table of a submission.

    Attributes:
        name: The name of the table, and of its file without the suffix.
        flavour: The flavour that qualifies the values.
        caption: The start of the description.
        axes: The values of each independent variable, by symbol.
        symbol: The symbol of the dependent variable.
        band: The dependent variable on the grid of `axes`.
    """

    name: str
    flavour: str
    caption: str
    axes: Mapping[str, Sequence[float]]
    symbol: str
    band: Band


def export_submission(
    fit: Fit, output_directory: Path, minus_t: Sequence[float] = DEFAULT_MINUS_T, mu: float = INPUT_SCALE_GEV
) -> list[str]:
    """Write a HEPData submission.

    Args:
        fit: The fit to export.
        output_directory: The directory to create or replace.
        minus_t: The values of |t| in GeV^2.
        mu: The scale in GeV.

    Returns:
        The names of the tables.
    """
    tables = [*_iter_form_factor_tables(fit, minus_t, mu), *_iter_gpd_tables(fit, minus_t, mu)]
    fit_description = describe_fit(fit)
    phrases = ["Generalized parton distribution", fit.inputs.card.hadron]
    documents: list[dict[str, Any]] = [{"comment": fit_description, "additional_resources": [CHECKSUM_RESOURCE]}]
    with _write_with_visible_checksums(output_directory) as temporary_directory:
        for table in tables:
            path = temporary_directory / f"{table.name}.yaml"
            path.write_text(yaml.safe_dump(_create_data_document(fit, table, mu), sort_keys=False))
            document = {
                "name": table.name,
                "description": f"{table.caption} Errors are at 68%. {fit_description}",
                "keywords": [{"name": "phrases", "values": phrases}],
                "data_file": path.name,
            }
            documents.append(document)
        (temporary_directory / "submission.yaml").write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return [table.name for table in tables]


@contextmanager
def _write_with_visible_checksums(output_directory: Path) -> Iterator[Path]:
    """Wrap `outputs.write_directory`, and store its checksums under a name that is not hidden."""
    visible_path = output_directory.resolve() / VISIBLE_CHECKSUM_FILE_NAME
    hidden_path = visible_path.with_name(outputs.CHECKSUM_FILE_NAME)
    has_visible_checksums = visible_path.is_file() and not hidden_path.exists()
    if has_visible_checksums:
        visible_path.rename(hidden_path)
    try:
        with outputs.write_directory(output_directory, "a HEPData submission") as temporary_directory:
            yield temporary_directory
    except BaseException:
        if has_visible_checksums:
            hidden_path.rename(visible_path)
        raise
    hidden_path.rename(visible_path)


def _iter_form_factor_tables(fit: Fit, minus_t: Sequence[float], mu: float) -> Iterator[SubmissionTable]:
    card = fit.inputs.card
    for observable in list_form_factors(card):
        flavour = observable.flavour
        kind = observable.kind
        name = flavour if kind == "H" else kind.replace("^", "")
        band = fit.predict_curve(select_form_factor(card, flavour, kind, mu), minus_t)
        caption = f"The form factor {observable}."
        yield SubmissionTable(f"form_factor_{name}", flavour, caption, {"-t": minus_t}, observable.symbol, band)
        if kind in NEUTRAL_FORM_FACTORS:
            band = fit.radius_squared(kind=kind, mu=mu)
            caption = f"-6 d {observable.symbol} / d|t| at t = 0."
            yield SubmissionTable(f"radius_squared_{name}", flavour, caption, FORWARD_AXES, "<r^2>", band)
        else:
            band = fit.radius(flavour=flavour, kind=kind, mu=mu)
            caption = f"The root of -6 d ln({observable.symbol}) / d|t| at t = 0."
            yield SubmissionTable(f"radius_{name}", flavour, caption, FORWARD_AXES, "radius", band)


def _iter_gpd_tables(fit: Fit, minus_t: Sequence[float], mu: float) -> Iterator[SubmissionTable]:
    axes = {"x": X_GRID, "-t": minus_t}
    for flavour, component in fit.inputs.card.components.items():
        band = fit.gpd(X_GRID, minus_t, flavour=flavour, mu=mu)
        caption = "H(x, t), which at t = 0 is q(x), or x g(x)."
        yield SubmissionTable(f"gpd_{flavour}", flavour, caption, axes, "H", band)
        band = fit.mean_square_b(X_GRID, flavour=flavour, mu=mu)
        caption = "The mean squared impact parameter."
        yield SubmissionTable(f"mean_square_b_{flavour}", flavour, caption, {"x": X_GRID}, "<b^2>", band)
        if component.E:
            band = fit.gpd(X_GRID, minus_t, flavour=flavour, mu=mu, kind="E")
            yield SubmissionTable(f"gpd_E_{flavour}", flavour, "The GPD E(x, t).", axes, "E(x,t)", band)
            band = fit.spin(flavour=flavour, mu=mu)
            caption = "Ji's angular momentum, (A_20(0) + B_20(0)) / 2."
            yield SubmissionTable(f"spin_{flavour}", flavour, caption, FORWARD_AXES, "J", band)


def _create_data_document(fit: Fit, table: SubmissionTable, mu: float) -> dict[str, Any]:
    points = [_create_point(*levels) for levels in table.band.levels.reshape(3, -1).T.tolist()]
    qualifiers = [
        {"name": "hadron", "value": fit.inputs.card.hadron},
        {"name": "flavour", "value": table.flavour},
        {"name": "scale", "value": f"{mu:g} GeV"},
        {"name": "note", "value": fit.label},
    ]
    flags = [{"value": "yes" if is_extrapolated else "no"} for is_extrapolated in table.band.extrapolated.ravel()]
    grids = np.meshgrid(*table.axes.values(), indexing="ij")
    return {
        "independent_variables": [_create_axis(symbol, grid) for symbol, grid in zip(table.axes, grids, strict=True)],
        "dependent_variables": [
            {"header": _create_header(table.symbol), "qualifiers": qualifiers, "values": points},
            {"header": _create_header("beyond the data's reach"), "values": flags},
        ],
    }


def _create_axis(symbol: str, grid: np.ndarray) -> dict[str, Any]:
    return {"header": _create_header(symbol), "values": [{"value": value} for value in grid.ravel().tolist()]}


def _create_point(lower: float, central: float, upper: float) -> dict[str, Any]:
    """Return a value to six significant digits, with its errors if their width exceeds `MIN_ERROR_WIDTH`."""
    value, plus, minus = (float(f"{number:.6g}") for number in (central, upper - central, lower - central))
    errors = [{"label": "total", "asymerror": {"plus": plus, "minus": minus}}]
    return {"value": value, "errors": errors} if plus - minus > MIN_ERROR_WIDTH else {"value": value}


def _create_header(name: str) -> dict[str, str]:
    return {"name": name, "units": UNITS[name]} if name in UNITS else {"name": name}
