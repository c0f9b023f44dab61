"""Figures, tables and the HTML pages that contain them."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpdml.report.plots import Plot

__all__ = ["plot"]


def plot(name: str, *directories: str | PathLike[str]) -> Plot:
    """Return a figure of the report.

    Args:
        name: The file name of the figure without a suffix, such as ``quark-form-factor``.
        *directories: The directories of saved fits. By default, all the fits in results/ are used.

    Returns:
        The figure, which has not been drawn yet.

    Raises:
        ArgumentError: If there is no fit, or the fits have no figure called `name`.
    """
    from gpdml.report.contents import create_figure_by_name
    from gpdml.report.inputs import ReportInputs

    return create_figure_by_name(ReportInputs.load(directories), name)
