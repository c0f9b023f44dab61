"""Adding a card's stages to the workspace's dvc.yaml."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.config.loading import find_card_files, load_card
from gpdml.config.promoted import get_promoted_path, read_promoted
from gpdml.data.selection import select_datasets
from gpdml.formats.editing import dump_edited_yaml, load_editable_yaml
from gpdml.support.errors import CardError, GpdmlError, suggest_name
from gpdml.support.files import write_text

logger = logging.getLogger(__name__)


def add_card_stages(card_name: str, pdfs: Sequence[str] = ()) -> list[str]:
    """Make `dvc repro` build a card's data and fit them, and return the names of the stages that were added.

    A fit's stage depends on a file of promoted trials. If there is none, it gets the trials that `gpdml fit` would use.

    Args:
        card_name: The name of a card in the workspace's studies/.
        pdfs: The names of PDF tables in the workspace's data/pdfs/. By default, those of the card.

    Raises:
        GpdmlError: If the stages could not run, or dvc.yaml lacks gpdml's stages. Nothing is then changed.
    """
    root = workspace.find_root()
    pipeline_path = root / "dvc.yaml"
    if not pipeline_path.is_file():
        raise GpdmlError("there is no dvc.yaml here; `gpdml init` makes a workspace")
    card = load_card(card_name)
    pdfs = list(dict.fromkeys(pdfs or card.pdfs))
    _check_stage_inputs(card, pdfs, root)
    pipeline = load_editable_yaml(pipeline_path)
    card_names = _get_stage_items(pipeline, "data", list)
    fit_items = _get_stage_items(pipeline, "fit", dict)

    added_stages = []
    if card.name not in card_names:
        card_names.append(card.name)
        added_stages.append(f"data@{card.name}")
    for pdf in pdfs:
        fit_name = card.recipe.format_fit_name(card.name, pdf)
        if fit_name not in fit_items:
            fit_items[fit_name] = CommentedMap(card=card.name, pdf=pdf)
            fit_items[fit_name].fa.set_flow_style()
            added_stages.append(f"fit@{fit_name}")
    missing_trials = {
        root / get_promoted_path(card, pdf): read_promoted(card, pdf)
        for pdf in pdfs
        if not (root / get_promoted_path(card, pdf)).exists()
    }
    for path, promoted in missing_trials.items():
        promoted.write(path, "Written by `gpdml add-stages` with the trials that a fit uses until a study is promoted.")
        origin = f"the trials of '{promoted.study}'" if promoted.study else "one trial with the default hyperparameters"
        logger.warning(f"Note: {path} now holds {origin}. Study and promote the card before you publish its fit.")
    if added_stages:
        write_text(pipeline_path, dump_edited_yaml(pipeline_path, pipeline))
    return added_stages


def _check_stage_inputs(card: Card, pdfs: Sequence[str], root: Path) -> None:
    """Raise an error unless the card, its data and its PDF tables lie where the stages look for them."""
    card_path = root / "studies" / f"{card.name}.yaml"
    if not card_path.is_file() or card.name not in find_card_files():
        raise CardError(f"the pipeline reads the card from {card_path}; move it there")
    table_names = [path.stem for path in (root / "data" / "pdfs").glob("*.csv")]
    for pdf in pdfs:
        if pdf not in table_names:
            raise GpdmlError(
                f"the pipeline needs the PDF table data/pdfs/{pdf}.csv, which `gpdml pdf import` makes; "
                f"{suggest_name(pdf, table_names)}"
            )
    select_datasets(card)


def _get_stage_items(pipeline: Any, stage_name: str, expected_type: type) -> Any:
    """Return the `foreach` of the stage `stage_name`, which must be an instance of `expected_type`."""
    try:
        items = pipeline["stages"][stage_name]["foreach"]
    except KeyError, TypeError:
        items = None
    if not isinstance(items, expected_type):
        raise GpdmlError(
            f"dvc.yaml has no stage '{stage_name}' with a `foreach` {expected_type.__name__}, as `gpdml init` writes "
            "it; nothing was changed"
        )
    return items
