"""The functions behind `gpdml study`, `promote`, `fit` and `compare`, for scripts, notebooks and the commands alike."""
