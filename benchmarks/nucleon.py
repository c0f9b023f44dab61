"""The figures of docs/nucleon.md: `python -m benchmarks.nucleon [LATTICE.csv]`.

Run it in a workspace with the card, the data and the promoted trials of that page. LATTICE.csv holds A_20 and B_20 of
u - d at the physical pion mass.
"""

import argparse
import time

import numpy as np

from gpdml import load
from gpdml.results.fit import Fit
from gpdml.results.summary_metrics import list_radius_metrics, list_spin_metrics
from gpdml.support.rounding import Estimate
from tests.helpers import run_gpdml

ANGLES = np.arange(48) * np.pi / 24  # the azimuths of b


def compute_negative_fraction(fit: Fit, flavour: str) -> np.ndarray:
    """Return the negative fraction of each member's polarised density, on a far finer grid than the penalty's."""
    x = np.geomspace(1e-4, 0.95, 60)
    b_fm = np.geomspace(0.01, 8, 80)
    densities = fit.polarised_density(x, 0, np.concatenate([b_fm, -b_fm]), flavour=flavour).members[:, :, 0]
    at_positive_b, at_negative_b = np.split(densities, 2, axis=2)
    mean = (at_positive_b + at_negative_b) / 2
    amplitude = (at_positive_b - at_negative_b) / 2
    cell_volumes = np.outer(np.gradient(x), b_fm * np.gradient(b_fm))
    negative_part = np.mean([(mean + amplitude * np.sin(angle)).clip(max=0) for angle in ANGLES], axis=0)
    return -(negative_part * cell_volumes).sum((1, 2)) / (mean * cell_volumes).sum((1, 2))


def report_fit(name: str, *fit_options: str) -> None:
    """Fit the nucleon card into the directory `name`, and print its time and its results."""
    start_time = time.perf_counter()
    run_gpdml("fit", "nucleon", *fit_options, "--out", name, env={})
    seconds = time.perf_counter() - start_time
    fit = load(name)
    summary = fit.summary
    card = fit.inputs.card
    point_count = summary["points"]
    chi2_by_dataset = {dataset.name: round(fit.compare_with_data(dataset).chi2, 1) for dataset in fit.inputs.datasets}
    chi2_percentiles = np.percentile(point_count * fit.members_chi2, [50, 95, 100])
    print(f"{name}: {seconds:.0f} s; χ² = {summary['chi2'] * point_count:.1f} on {point_count} points")
    print("  by set:", chi2_by_dataset)
    print(f"  {summary['members_failed']} of {len(fit)} members failed; χ² {chi2_percentiles}")
    for metric in (*list_radius_metrics(card), *list_spin_metrics(card)):
        print(f"  {metric.title}: {Estimate(summary[metric.name], summary[metric.error_name])} {metric.unit}")
    for flavour in card.components:
        fractions = compute_negative_fraction(fit, flavour)
        print(f"  {flavour}: {fractions.mean():.3%} is negative, and at most {fractions.max():.3%} in any member")
    print(" ", *(caveat for caveat in fit.caveats if caveat.startswith("J of")), flush=True)


def main() -> None:
    """Report the fit to the form factors, and the fit that adds the lattice table if there is one."""
    parser = argparse.ArgumentParser()
    parser.add_argument("lattice_path", nargs="?", metavar="LATTICE.csv")
    arguments = parser.parse_args()
    report_fit("form-factors")
    if arguments.lattice_path:
        report_fit("with-lattice", "--add-data", arguments.lattice_path)


if __name__ == "__main__":
    main()
