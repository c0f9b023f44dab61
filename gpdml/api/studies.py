"""`run_study` and `promote_trials`, which `gpdml study` and `gpdml promote` call."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from gpdml.api.inputs import (
    Inputs,
    Names,
    PathName,
    RunOptions,
    Settings,
    Tables,
    UserCode,
    check_device,
    prepare_inputs,
)
from gpdml.api.preload import preload_promotion, preload_training
from gpdml.config.limits import DEFAULT_TRIALS, validate_integer
from gpdml.studies.results import Promotion, StudyResult
from gpdml.support.display import DisplayList
from gpdml.support.engine import run_isolated
from gpdml.support.errors import StorageError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyOptions:
    """The keywords of `run_study` that are not among its `Inputs`."""

    trials: int
    name: str | None
    storage: str | None
    run: RunOptions


def run_study(
    card: PathName,
    *,
    pdf: Names = None,
    recipe: str = "tuned",
    data: Tables = None,
    add_data: Tables = None,
    config: Settings = None,
    network: UserCode | None = None,
    penalties: Mapping[str, UserCode] | None = None,
    trials: int = DEFAULT_TRIALS,
    name: str | None = None,
    storage: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    tracking_uri: str | None = None,
    device: str = "cpu",
) -> list[StudyResult]:
    """Search the hyperparameters with Optuna, and log every trial in MLflow. The same call resumes or joins a study.

    Args:
        card: The name of a run card in studies/, such as "quark", or the path of its file.
        pdf: One or more PDF sets, by name or as LHAPDF directories. By default, those of the card.
        recipe: "tuned" or "paper".
        data: Data sets' names, files or DataFrames, in place of the card's selection.
        add_data: The same, beside the card's selection. A DataFrame is read as a file with its columns would be, and
            its `attrs` hold that file's keys.
        config: Settings that override the card's, as a dict or the path of a YAML file.
        network: A class or function that builds one member's hidden layers, or its reference as FILE.py:NAME.
        penalties: Functions of the model that return residuals (members, residuals), or their references, by name.
        trials: The total number of trials of each study.
        name: Names the studies NAME-CARD-PDF. By default, a name holds a hash of the inputs.
        storage: The URL of Optuna's database. By default GPDML_STORAGE, or else the workspace's mlruns/optuna.db.
        seed: The seed of all random numbers.
        jobs: The number of worker processes, by default one for each core.
        tracking_uri: An MLflow server. By default MLFLOW_TRACKING_URI, or else the workspace's mlruns/mlflow.db.
        device: "cpu" or "cuda".

    Returns:
        One result for each PDF set.

    Raises:
        GpdmlError: If an input is invalid, a store cannot be used, or no trial passes the checks.
    """
    options = StudyOptions(
        trials=validate_integer("trials", trials),
        name=name,
        storage=storage or os.environ.get("GPDML_STORAGE"),
        run=RunOptions.from_keywords(seed, jobs, tracking_uri, device),
    )
    with prepare_inputs(card, recipe, pdf, data, add_data, config, network, penalties) as inputs:
        return DisplayList(run_isolated(partial(_run_studies, inputs, options), preload_training))


def promote_trials(
    card: PathName,
    *,
    pdf: Names = None,
    recipe: str = "tuned",
    data: Tables = None,
    add_data: Tables = None,
    config: Settings = None,
    network: UserCode | None = None,
    penalties: Mapping[str, UserCode] | None = None,
    name: str | None = None,
    storage: str | None = None,
    force: bool = False,
) -> list[Promotion]:
    """Write a study's good trials to studies/best/, where fits find them.

    `data`, `add_data`, `config`, `network` and `penalties` are the study's inputs, as `run_study` had them.
    The trials of a network or a penalty that is an object are stored apart, and serve only fits with that object.

    Args:
        card: The name of a run card in studies/, such as "quark", or the path of its file.
        pdf: One or more PDF sets. By default, every one that has a study.
        recipe: "tuned" or "paper".
        data: Data sets' names, files or DataFrames, in place of the card's selection.
        add_data: The same, beside the card's selection. A DataFrame is read as a file with its columns would be, and
            its `attrs` hold that file's keys.
        config: Settings that override the card's, as a dict or the path of a YAML file.
        network: A class or function that builds one member's hidden layers, or its reference as FILE.py:NAME.
        penalties: Functions of the model that return residuals (members, residuals), or their references, by name.
        name: The study's name. By default, the study that was run last.
        storage: The URL of Optuna's database. By default GPDML_STORAGE, or else the workspace's mlruns/optuna.db.
        force: Whether to also promote a study of other inputs, or one that does not describe its data.

    Returns:
        One promotion for each PDF set.

    Raises:
        GpdmlError: If there is no such study, or it is refused and not forced. Nothing is then written.
    """
    storage = storage or os.environ.get("GPDML_STORAGE")
    with prepare_inputs(card, recipe, pdf, data, add_data, config, network, penalties) as inputs:
        return DisplayList(run_isolated(partial(_promote, inputs, name, storage, force), preload_promotion))


def _run_studies(inputs: Inputs, options: StudyOptions) -> list[StudyResult]:
    from gpdml.studies.databases import check_databases_distinct
    from gpdml.studies.runner import StudyRunner
    from gpdml.studies.spec import create_study_specs
    from gpdml.studies.summary import save_study_summaries
    from gpdml.tracking.study_log import MlflowStudyLogger
    from gpdml.tracking.tracker import TrackingError

    check_device(options.run.device)
    check_databases_distinct(options.storage, options.run.tracking_uri)
    card = inputs.load_card("study")
    specs = create_study_specs(
        card, inputs.pdfs, data=inputs.data, add_data=inputs.add_data, seed=options.run.seed, device=options.run.device
    )
    specs_by_name = {spec.get_study_name(options.name, is_storage_shared=bool(options.storage)): spec for spec in specs}
    create_logger = partial(MlflowStudyLogger, uri=options.run.tracking_uri)
    try:
        conclusions = StudyRunner(specs_by_name, options.trials, create_logger, options.storage).run(options.run.jobs)
    except TrackingError as error:
        raise StorageError(
            f"{error}. Finished trials are kept; after that is fixed, the same command resumes the study"
        ) from None
    if inputs.is_card_unchanged:
        save_study_summaries([summary for _, summary in conclusions])
    else:
        logger.warning(
            "Note: this study is not of the card's own settings and data, so its answer is not the report's."
        )
    return [
        StudyResult(ranking, summary, tuple(spec.original_problem.pdf.caveats))
        for spec, (ranking, summary) in zip(specs_by_name.values(), conclusions, strict=True)
    ]


def _promote(inputs: Inputs, name: str | None, storage: str | None, force: bool) -> list[Promotion]:
    from gpdml.studies.promotion import promote_studies

    card = inputs.load_card("study")
    promotions = promote_studies(
        card, inputs.pdfs, data=inputs.data, add_data=inputs.add_data, name=name, storage=storage, force=force
    )
    return [Promotion(path, promoted, summary) for path, (promoted, summary) in promotions.items()]
