"""The results of saved fits that every release must reproduce. It uses only the documented interface."""

import numpy as np

X = [0.01, 0.3, 0.8]
MINUS_T = [0, 0.4, 3]
B_FM = [0.1, 0.6]


def compute_results(fit, flavour):
    """Return each query's values for all members, as a flat list."""
    bands = {
        "gpd": fit.gpd(X, MINUS_T, flavour=flavour),
        "evolved_gpd": fit.gpd(X, MINUS_T, flavour=flavour, mu=3),
        "ratio": fit.ratio(X, MINUS_T, flavour=flavour),
        "pdf": fit.pdf(X, flavour=flavour),
        "form_factor": fit.form_factor(MINUS_T),
        "moment": fit.moment(3, MINUS_T, flavour=flavour),
        "radius": fit.radius(),
        "density": fit.density(X, B_FM, flavour=flavour),
        "density_ratio": fit.density_ratio(X, B_FM, flavour=flavour),
        "mean_square_b": fit.mean_square_b(X, flavour=flavour),
    }
    if "spin_u_v" in fit.summary:
        bands["gpd_e"] = fit.gpd(X, MINUS_T, flavour=flavour, kind="E")
        bands["neutron_form_factor"] = fit.form_factor(MINUS_T, kind="G_E^n")
        bands["spin"] = fit.spin()
        bands["polarised_density"] = fit.polarised_density(X, 0.1, [-0.3, 0.3], flavour=flavour)
    return {name: np.ravel(band.members).tolist() for name, band in bands.items()}
