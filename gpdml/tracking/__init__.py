"""MLflow tracking of studies, fits and closure tests. No other package of gpdml imports MLflow."""
