"""Hyperparameter studies. No other package of gpdml imports Optuna."""
