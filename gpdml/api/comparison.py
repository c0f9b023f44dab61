"""`compare_fits`, which `gpdml compare` calls."""

import logging
from os import PathLike
from pathlib import Path

import pandas as pd

from gpdml.results.comparison import assign_fit_names, tabulate_fits
from gpdml.results.fit import Fit
from gpdml.results.saved import load_fit
from gpdml.support.errors import UsageError

logger = logging.getLogger(__name__)


def compare_fits(*fits: Fit | str | PathLike[str], output_directory: str | PathLike[str] | None = None) -> pd.DataFrame:
    """Set the results and the chi^2 of any fits side by side, and log their caveats.

    Args:
        fits: Two or more fits, or their directories.
        output_directory: Where to write the table as CSV and LaTeX, and a figure. By default, nothing is written.

    Returns:
        A row for each quantity, which is NaN where a fit lacks it. Each fit has the columns `NAME` and `NAME error`,
        where NAME is that of its directory, and an error is half the 68% band. Each but the first also has
        `NAME shift`: its difference from the first fit, in units of the first fit's error. The last column names the
        fits in which the quantity is extrapolated. `attrs["fits"]` and `attrs["caveats"]` hold labels and caveats.

    Raises:
        GpdmlError: If there are fewer than two fits, or one cannot be opened.
    """
    if len(fits) < 2:
        raise UsageError("a comparison needs two or more fits, each as its own argument")
    named_fits = assign_fit_names([fit if isinstance(fit, Fit) else load_fit(fit) for fit in fits])
    table = tabulate_fits(named_fits)
    if output_directory is not None:
        from gpdml.report.analysis_outputs import write_comparison  # It imports Matplotlib.

        write_comparison(Path(output_directory), named_fits, table)
    names_by_caveat: dict[str, list[str]] = {}
    for name, fit in named_fits.items():
        for caveat in fit.labelled_caveats:
            names_by_caveat.setdefault(caveat, []).append(name)
    for caveat, names in names_by_caveat.items():
        logger.warning(f"{caveat} ({', '.join(names)})")
    return table
