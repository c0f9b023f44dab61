"""Analyses of the error bands: closure tests, the error budget, and the influence of each data set."""
