"""The slow imports of each job, which the engine does once for all calls."""


def preload_training() -> None:
    """Import PyTorch, MLflow and all of gpdml that trains and logs."""
    import gpdml.api.fits
    import gpdml.api.studies
    import gpdml.fitting.ensemble
    import gpdml.studies.runner
    import gpdml.support.progress
    import gpdml.tracking.relocation
    import gpdml.tracking.runs
    import gpdml.tracking.study_log

    gpdml.fitting.trainer.preload_optimiser()
    gpdml.tracking.relocation.preload_store()


def preload_promotion() -> None:
    """Import Optuna and all of gpdml that promotes trials."""
    import gpdml.studies.promotion  # noqa: F401
