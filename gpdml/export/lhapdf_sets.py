"""An LHAPDF set for each value of t, in which x f(x, Q) is x H(x, t) or x E(x, t) at the scale Q."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from gpdml.config.card import GLUON, Card
from gpdml.export import describe_fit
from gpdml.export.lhapdf_grid import MARGIN_GEV, PDG_IDS, Z_MASS_GEV, ScaleGrid, create_scale_grid
from gpdml.physics.constants import SCALES_GEV
from gpdml.physics.knots import KNOTS
from gpdml.physics.observables import create_observable
from gpdml.physics.queries import validate_argument
from gpdml.results.fit import Fit
from gpdml.support import outputs, parallel
from gpdml.support.errors import ArgumentError
from gpdml.support.files import sanitise_file_name
from gpdml.support.hashing import compute_hash
from gpdml.support.rows import split_into_chunks

MAX_SETS = 100
MEMBER_CHUNK_SIZE = 250


def export_sets(
    fit: Fit, minus_t: Sequence[float], output_directory: Path, jobs: int | None = None, kind: str = "H"
) -> list[str]:
    """Write an LHAPDF set for each value of `minus_t`.

    Args:
        fit: The fit to export.
        minus_t: The values of |t| in GeV^2.
        output_directory: The parent directory of the sets. Other sets in it are kept.
        jobs: The number of worker processes, or None for the default.
        kind: The GPD, "H" or "E".

    Returns:
        The names of the sets.

    Raises:
        ArgumentError: If `fit` has no GPD `kind`, or if `minus_t` has more than `MAX_SETS` distinct values.
    """
    card = fit.inputs.card
    if kind == "E" and not card.has_e:
        raise ArgumentError(f"cannot export kind='E': this {card.name} fit has no E")
    stem = sanitise_file_name(fit.name) + ("_E" if kind == "E" else "")
    columns = [column for column in card.columns if kind == "H" or column in card.valence_numbers]
    minus_t_by_name = {f"{stem}_t{value:.10g}": value for value in validate_argument("minus_t", minus_t).tolist()}
    if len(minus_t_by_name) > MAX_SETS:
        raise ArgumentError(f"minus_t has {len(minus_t_by_name)} values, which exceeds the limit of {MAX_SETS} sets")
    fit_hash = compute_hash(fit.summary)
    with ExitStack() as stack:
        temporary_directories = [
            stack.enter_context(outputs.write_directory(output_directory / name, "an LHAPDF set", fit_hash))
            for name in minus_t_by_name
        ]
        grid = create_scale_grid(card, columns, fit.inputs.pdf.qcd)
        tasks = [
            partial(_write_set, fit, kind, grid, value, directory)
            for value, directory in zip(minus_t_by_name.values(), temporary_directories, strict=True)
        ]
        parallel.run_tasks(tasks, jobs, total=len(tasks) * (len(fit) + 1), unit="member")
    return list(minus_t_by_name)


def _write_set(fit: Fit, kind: str, grid: ScaleGrid, minus_t: float, directory: Path) -> None:
    members = np.stack([_evaluate_at_input_scale(fit, kind, column, minus_t) for column in grid.columns], axis=1)
    if fit.recipe.samples_posterior:
        error_type = "replicas"
        member_types = ["central", *["replica"] * len(members)]
        members = np.concatenate([members.mean(0, keepdims=True), members])
    else:  # The first member is the central one, and the other two are its errors.
        error_type = "hessian"
        member_types = ["central", "error", "error"]
    metadata = _create_metadata(fit, kind, grid, minus_t) | {"NumMembers": len(members), "ErrorType": error_type}
    text = yaml.safe_dump(metadata, sort_keys=False, default_flow_style=None, width=np.inf, allow_unicode=True)
    (directory / f"{directory.name}.info").write_text(text, encoding="utf-8")
    _write_members(members, member_types, grid, directory)


def _write_members(members: np.ndarray, member_types: list[str], grid: ScaleGrid, directory: Path) -> None:
    """Evolve `members`, with shape (members, columns, knots), and write a file for each."""
    template = _create_member_template(grid)
    split_indices = np.cumsum(list(map(len, grid.blocks)))[:-1]
    for member_slice in split_into_chunks(len(members), MEMBER_CHUNK_SIZE):
        evolved_members = np.tensordot(members[member_slice], grid.matrix, ((1, 2), (3, 4)))
        for index, member in enumerate(evolved_members, member_slice.start):
            values = np.hstack([block.transpose(2, 0, 1).ravel() for block in np.split(member, split_indices)])
            path = directory / f"{directory.name}_{index:04d}.dat"
            path.write_text(template % (member_types[index], *values.tolist()))
            parallel.advance_progress()


def _evaluate_at_input_scale(fit: Fit, kind: str, column: str, minus_t: float) -> np.ndarray:
    """Return x H or x E of `column` of the PDF table, with shape (members, knots)."""
    if column == GLUON:
        flavour = "gluon"
        factor = np.ones_like(KNOTS)
    elif column.endswith("_v"):
        flavour = column
        factor = KNOTS
    else:  # The sea is twice whichever of q and qbar has no valence part.
        quark = column[0]
        flavour = f"{quark}bar" if quark in fit.inputs.card.valence else quark
        factor = 2 * KNOTS
    return factor * fit.gpd(KNOTS, minus_t, flavour=flavour, kind=kind).members[..., 0]


def _describe_set(fit: Fit, kind: str, grid: ScaleGrid, minus_t: float) -> str:
    card = fit.inputs.card
    sentences = [f"x {kind}(x, t) of the {card.hadron} at |t| = {minus_t:g} GeV^2."]
    if GLUON in grid.columns:
        sentences.append("For the gluon, that is H_g.")
    sentences += [*grid.remarks, describe_fit(fit)]
    sentences += [
        f"At this |t|, the {name} component is extrapolated."
        for name in card.components
        if card.get_component_columns(name)[0] in grid.columns
        and minus_t > fit.kinematic_range.get_max_minus_t(create_observable(name, None, kind=kind))
    ]
    return " ".join(sentences)


def _create_metadata(fit: Fit, kind: str, grid: ScaleGrid, minus_t: float) -> dict[str, object]:
    """Return the entries of the set's .info file, except those that describe its members."""
    qcd = fit.inputs.pdf.qcd
    scales = np.hstack(grid.blocks).tolist()
    order = qcd.loops - 1 if qcd else 0
    masses = dict(zip(("MCharm", "MBottom", "MTop"), qcd.masses, strict=True)) if qcd else {}
    return {
        "SetDesc": _describe_set(fit, kind, grid, minus_t),
        "SetIndex": 0,
        "Authors": f"a user of gpdml {fit.code_version}",
        "Particle": _compute_hadron_pdg_id(fit.inputs.card),
        "Format": "lhagrid1",
        "DataVersion": 1,
        "MinusT": minus_t,
        "Flavors": grid.pdg_ids,
        "FlavorScheme": "variable",
        "NumFlavors": 3 + sum(mass < SCALES_GEV[1] for mass in qcd.masses) if qcd else 5,
        "XMin": float(KNOTS[0]),
        "XMax": 1.0,
        "QMin": round(scales[0] + MARGIN_GEV, 6),
        "QMax": round(scales[-1] - MARGIN_GEV, 6),
        "Interpolator": "logcubic",
        "Extrapolator": "error",
        "ForcePositive": 0,
        "OrderQCD": order,
        "AlphaS_OrderQCD": order,
        **masses,
        "MZ": Z_MASS_GEV,
        "AlphaS_MZ": grid.alpha_s_at_z,
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": scales,
        "AlphaS_Vals": grid.alpha_s,
    }


def _compute_hadron_pdg_id(card: Card) -> int:
    """Return the Particle Data Group's ID of the lightest hadron with the valence quarks of `card`."""
    quark_ids = [PDG_IDS[quark] for quark, count in card.valence.items() for _ in range(count)]
    quark_ids.sort(key=abs, reverse=True)
    quark_digits = "".join(str(abs(quark_id)) for quark_id in quark_ids)
    spin_digit = "2" if card.is_baryon else "1"
    pdg_id = int(quark_digits + spin_digit)
    is_particle = (quark_ids[0] > 0) == (card.is_baryon or quark_ids[0] % 2 == 0)
    return pdg_id if is_particle else -pdg_id


def _create_member_template(grid: ScaleGrid) -> str:
    """Return the format string of a member's file. It takes the type, then the values by block, x, scale and parton."""
    value_line = " ".join(["%.6e"] * len(grid.pdg_ids))
    lines = ["PdfType: %s", "Format: lhagrid1", "---"]
    for block in grid.blocks:
        lines += [" ".join(map(repr, row)) for row in (KNOTS.tolist(), block.tolist(), grid.pdg_ids)]
        lines += [value_line] * (len(KNOTS) * len(block))
        lines.append("---")
    return "\n".join([*lines, ""])
