"""The upgrade of a workspace of an earlier release. Data sets, fits and runs are not changed."""

import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from gpdml.config import workspace
from gpdml.config.card import FORMAT
from gpdml.config.initialise import append_missing_lines
from gpdml.config.loading import PAPER_OVERLAY_NAME, find_card_files
from gpdml.config.search import DEFAULT_RANGES
from gpdml.config.workspace import BUNDLED_DIRECTORY
from gpdml.data.pdf import read_pdf_table
from gpdml.formats.editing import dump_edited_yaml, load_editable_yaml, parse_editable_yaml
from gpdml.formats.old_cards import upgrade_card
from gpdml.support import outputs
from gpdml.support.files import read_text, write_text

logger = logging.getLogger(__name__)

Changes = Iterator[tuple[Path, str | None]]  # each file with its new text, or with None if it is removed
OLD_METRICS_PATTERN = re.compile(r'\{\s*"sector"|step,loss,inputs|minus_t,central,')  # how those files began
OLD_STUDY_SUMMARY_PATTERN = re.compile(r'\{\s*"study"')
OLD_DEPENDENCIES = ("gpdml", "data", "data/${item}")
CARD_INPUTS_STAGE = "card-inputs"  # a stage since release 0.3
REPORT_INPUTS_STAGE = "report-inputs"  # a stage since release 0.4
MODEL_BACKUP_NAME = "before-0.3"  # the backup directory, if files from before format 3 are changed
PIPELINE_BACKUP_NAME = "before-0.4"  # the backup directory, if only the dvc.yaml of release 0.3 is changed


def upgrade_workspace(other_cards: Sequence[Path] = ()) -> tuple[list[Path], Path]:
    """Upgrade the workspace's files, and the cards `other_cards` outside studies/.

    Returns:
        The files that were changed or removed, and the new backup directory that has their original contents.
    """
    root = workspace.find_root()
    new_texts = dict(
        chain(
            _upgrade_pdf_tables(root),
            _upgrade_pipeline(root),
            _upgrade_promoted_trials(root),
            _upgrade_study_summaries(root),
            _upgrade_cards(root, other_cards),
        )
    )
    metrics_paths = [
        path for path in sorted(root.glob("results/metrics/*.*")) if _is_legacy_output(path, OLD_METRICS_PATTERN)
    ]
    changed_paths = [*new_texts, *metrics_paths]
    backup_directory = _choose_backup_directory(root, changed_paths)
    _copy_to_backup(root, changed_paths, backup_directory)
    for path in metrics_paths:  # Writing them again adds their checksums.
        outputs.write_file(path, read_text(path), force=True)
    for path, text in new_texts.items():
        if text is None:
            path.unlink()
        else:
            write_text(path, text)
    if new_texts:
        _warn_about_legacy_fits()
    return changed_paths, backup_directory


def _choose_backup_directory(root: Path, changed_paths: list[Path]) -> Path:
    """Return a path in `root` that does not exist yet."""
    pipeline_path = root / "dvc.yaml"
    is_pipeline_only = changed_paths == [pipeline_path] and CARD_INPUTS_STAGE in read_text(pipeline_path)
    name = PIPELINE_BACKUP_NAME if is_pipeline_only else MODEL_BACKUP_NAME
    candidates = (root / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(directory for directory in candidates if not directory.exists())


def _copy_to_backup(root: Path, paths: Sequence[Path], backup_directory: Path) -> None:
    """Copy each file to its path relative to `root`, or if it is outside `root`, to its absolute path."""
    root_prefix = root.resolve().as_posix() + "/"
    for path in paths:
        backup_path = backup_directory / path.resolve().as_posix().removeprefix(root_prefix).lstrip("/")
        backup_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, backup_path)


def _warn_about_legacy_fits() -> None:
    legacy_fits = [path for path in workspace.list_saved_fits() if not (path / outputs.CHECKSUM_FILE_NAME).exists()]
    if legacy_fits:
        logger.warning(
            f"Note: an output of release 0.1, such as {legacy_fits[0]}, is never replaced. "
            "Rename results/ before `dvc repro`."
        )


def _upgrade_cards(root: Path, other_cards: Sequence[Path]) -> Changes:
    study_cards = [root / f"studies/{name}.yaml" for name in (*find_card_files(), PAPER_OVERLAY_NAME)]
    for path in (*study_cards, *other_cards):
        if (path.exists() or path in other_cards) and "format" not in load_editable_yaml(path):
            yield path, upgrade_card(path)


def _upgrade_promoted_trials(root: Path) -> Changes:
    """Replace an old study's trials by the bundled ones. A user's own trials lose only their invalid settings."""
    low, high = DEFAULT_RANGES["lambda"]
    for path in sorted(root.glob("studies/best/*.yaml")):
        promoted = load_editable_yaml(path)
        if "format" in promoted:
            continue
        if promoted.get("study"):
            yield path, _read_bundled_trials(path)
            continue
        for trial in promoted["trials"].values():
            if not low <= float(trial.get("lambda", low)) <= high:
                del trial["lambda"]
            trial.pop("shape_weight", None)
        promoted.insert(0, "format", FORMAT)
        yield path, dump_edited_yaml(path, promoted)


def _read_bundled_trials(path: Path) -> str:
    """Return the bundled trials with the name of `path`, else those of its card, else one trial of defaults."""
    card_name = path.stem.partition("-")[0]
    candidates = [
        *BUNDLED_DIRECTORY.glob(f"studies/best/{path.name}"),
        *sorted(BUNDLED_DIRECTORY.glob(f"studies/best/{card_name}-*.yaml")),
    ]
    for candidate in candidates:
        if "format" in load_editable_yaml(candidate):
            return read_text(candidate)
    return outputs.add_checksum(f"format: {FORMAT}\ntrials: {{0: {{}}}}\n", ".yaml")


def _upgrade_study_summaries(root: Path) -> Changes:
    """Replace an old summary of promoted trials by the bundled one, and remove any other old summary."""
    for path in sorted([*root.glob("studies/best/*.json"), *root.glob("results/studies/*.json")]):
        if _is_legacy_output(path, OLD_STUDY_SUMMARY_PATTERN):
            bundled_path = BUNDLED_DIRECTORY / "studies/best" / path.name
            is_replaced = path.parent.name == "best" and bundled_path.exists() and not bundled_path.samefile(path)
            yield path, read_text(bundled_path) if is_replaced else None


def _upgrade_pipeline(root: Path) -> Changes:
    """Give gpdml's stages their current dependencies. They keep their commands, cards and the user's additions."""
    path = root / "dvc.yaml"
    if not path.exists():
        return
    document = load_editable_yaml(path)
    stages = document.get("stages", {})
    current_text = read_text(BUNDLED_DIRECTORY / "dvc.yaml")
    if "sector" in stages.get("fit", {}).get("matrix", ()):
        current_text = current_text.replace("item.card", "item.sector")
    current_stages = parse_editable_yaml(current_text)["stages"]
    names = [name for name in current_stages if _is_gpdml_stage(stages.get(name, {}))]
    if names and CARD_INPUTS_STAGE not in stages:
        _replace_dependencies(stages, current_stages, names)
        # dvc.yaml marks this step as done, so it is written last and an interrupted upgrade resumes.
        ignore_path = root / ".dvcignore"
        if ignore_path.exists():
            patterns = read_text(BUNDLED_DIRECTORY / ".dvcignore").splitlines()
            yield ignore_path, append_missing_lines(ignore_path, patterns)
    elif _needs_report_inputs(stages):
        _narrow_fit_dependency(_get_body(stages.get("fit", {})))
    else:
        return
    if _needs_report_inputs(stages):
        _add_report_inputs(stages, current_stages[REPORT_INPUTS_STAGE])
    yield path, dump_edited_yaml(path, document)


def _replace_dependencies(stages: Any, current_stages: Any, names: Sequence[str]) -> None:
    """Give the stages `names` of release 0.1 or 0.2 the dependencies of `current_stages`."""
    for name in names:
        keys = ("deps", "params", "outs") if name.endswith("data") else ("deps", "params")
        for key in keys:
            _update_entries(_get_body(stages[name]), key, _get_body(current_stages[name]).get(key, []))
    stages.insert(0, CARD_INPUTS_STAGE, current_stages[CARD_INPUTS_STAGE])


def _narrow_fit_dependency(stage: Any) -> None:
    """Make the fit stage of release 0.3 depend on the hash of its own fit, in place of that of its whole card."""
    card_parameter = {"results/inputs/tuned-${item.card}.json": ["code"]}
    if card_parameter in stage.get("params", ()) and "data/pdfs/${item.pdf}.csv" in stage.get("deps", ()):
        stage["params"].remove(card_parameter)
        stage["deps"].append("results/inputs/fit-${item.card}-${item.pdf}.json")


def _add_report_inputs(stages: Any, new_stage: Any) -> None:
    """Insert `new_stage` before the report, which then depends on its output."""
    dependencies = _get_body(stages["report"]).setdefault("deps", [])
    dependencies.extend([path for path in new_stage["outs"] if path not in dependencies])
    stages.insert(list(stages).index("report"), REPORT_INPUTS_STAGE, new_stage)


def _needs_report_inputs(stages: Any) -> bool:
    return _is_gpdml_stage(stages.get("report", {})) and REPORT_INPUTS_STAGE not in stages


def _is_gpdml_stage(stage: Any) -> bool:
    return "gpdml" in str(_get_body(stage).get("cmd"))


def _get_body(stage: Any) -> Any:
    """Return the mapping that has a stage's command, which a `foreach` stage keeps under `do`."""
    return stage.get("do", stage)


def _update_entries(stage: Any, key: str, current_entries: Sequence[Any]) -> None:
    """Add `current_entries` to the list `key` of `stage`, replacing the old entries for the same paths."""
    entries = stage.setdefault(key, [])
    replaced_paths = {*OLD_DEPENDENCIES, *map(_get_entry_path, current_entries)}
    for entry in list(entries):
        if _get_entry_path(entry) in replaced_paths and entry not in current_entries:
            entries.remove(entry)
    entries.extend([entry for entry in current_entries if entry not in entries])
    if not entries:
        del stage[key]


def _upgrade_pdf_tables(root: Path) -> Changes:
    """Replace release 0.1's copies of the bundled PDF tables, which lack the sea."""
    for bundled_path in (BUNDLED_DIRECTORY / "data/pdfs").glob("*.csv"):
        path = root / "data/pdfs" / bundled_path.name
        if not path.exists():
            continue
        table = read_pdf_table(path)
        if not table.has_sea and table.notes.get("source_hash") == read_pdf_table(bundled_path).notes["source_hash"]:
            yield path, read_text(bundled_path)


def _get_entry_path(entry: str | dict[str, object]) -> str:
    return entry if isinstance(entry, str) else next(iter(entry))


def _is_legacy_output(path: Path, start_pattern: re.Pattern[str]) -> bool:
    """Return whether `path` is a file that starts with `start_pattern` and has no checksum."""
    content = path.read_bytes() if path.is_file() else b""
    return bool(start_pattern.match(content.decode(errors="replace"))) and not outputs.CHECKSUM_PATTERN.search(content)
