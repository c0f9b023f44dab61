"""Tabulating a PDF set with LHAPDF, which is the only reader of its grids."""

import math
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpdml.config.card import GLUON, QUARKS
from gpdml.data.pdf import ERROR_TYPES, ONE_SIGMA_PERCENT, PdfTable
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.physics.knots import KNOTS, get_moment_weights
from gpdml.support.errors import DataError, suggest_name, summarise_error
from gpdml.support.files import sanitise_file_name
from gpdml.support.hashing import compute_hash

INSTALL_COMMAND = "conda install -c conda-forge lhapdf"
# The Particle Data Group's numbering.
QUARK_IDS = {quark: quark_id for quark_id, quark in enumerate(QUARKS, 1)}
HEAVY_QUARK_IDS = (4, 5, 6)
GLUON_ID = 21
PARTON_IDS = [*QUARK_IDS.values(), *(-quark_id for quark_id in QUARK_IDS.values()), GLUON_ID]
VALENCE_TOLERANCE = 0.05  # relative, of a valence quark's integral
INACTIVE_THRESHOLD_GEV = 1e6  # times the ID: the threshold of a quark that is beyond a set's NumFlavors
X_MAX_MARGIN = 1e-5  # An XMax below 1 is often the last knot rounded up, and LHAPDF rejects any x above that knot.
# Beyond a grid, x f is extrapolated as a power of x or of 1 - x. These limits keep it integrable and representable.
MIN_VALENCE_POWER = 0.1
MIN_SEA_POWER = -0.7
MAX_POWER = 40


def compute_source_hash(directory: Path) -> str:
    """Return a hash of the .info and .dat files of the LHAPDF set in `directory`."""
    paths = [path for path in sorted(directory.iterdir()) if path.suffix in (".info", ".dat")]
    return compute_hash(*(path.read_bytes() for path in paths))


def tabulate_set(name: str, table_name: str | None, imported_names: Sequence[str]) -> PdfTable:
    """Tabulate every member of an LHAPDF set at the input scale. This imports LHAPDF into the calling process.

    Args:
        name: The set's name on LHAPDF's search path, or its directory.
        table_name: The name of the table, by default that of the set.
        imported_names: The names of the existing PDF tables, which an error message suggests.

    Raises:
        DataError: If LHAPDF or the set is missing, or the set cannot be used.
    """
    try:
        import lhapdf
    except ImportError as error:
        raise DataError(
            f"unknown PDF set '{name}' ({suggest_name(name, imported_names)}). Importing another set needs LHAPDF "
            f"({summarise_error(error)}): {INSTALL_COMMAND}"
        ) from None
    lhapdf.setVerbosity(0)
    directory = _find_set_directory(name, lhapdf.paths())
    if directory is None:
        raise DataError(
            f"unknown PDF set '{name}' ({suggest_name(name, imported_names)}); `lhapdf install NAME` downloads one"
        )
    with tempfile.TemporaryDirectory() as link_directory:  # LHAPDF splits its search path at every colon.
        Path(link_directory, directory.name).symlink_to(directory)
        lhapdf.setPaths([link_directory, *lhapdf.paths()])
        try:
            pdf_set = lhapdf.getPDFSet(directory.name)
            return _create_table(pdf_set, directory, sanitise_file_name(table_name or directory.name))
        except RuntimeError as error:
            raise DataError(f"LHAPDF cannot read {directory.name}: {summarise_error(error)}") from None


def _find_set_directory(name: str, search_paths: Sequence[str]) -> Path | None:
    for candidate in [Path(name), *(Path(path) / name for path in search_paths)]:
        directory = candidate.resolve()
        if (candidate / f"{directory.name}.info").is_file():
            return directory
    return None


def _create_table(pdf_set: Any, directory: Path, table_name: str) -> PdfTable:
    first_pdf = pdf_set.mkPDF(0)
    if not first_pdf.inRangeQ(INPUT_SCALE_GEV):
        raise DataError(f"{directory.name}: its grid does not include the scale of {INPUT_SCALE_GEV:g} GeV")
    valence_numbers = _count_valence_quarks(_Member(first_pdf), directory.name)
    member_columns = [_Member(pdf_set.mkPDF(index)).compute_columns(valence_numbers) for index in range(pdf_set.size)]
    members = np.array([list(columns.values()) for columns in member_columns])
    is_finite = np.isfinite(members).all((1, 2))
    if not is_finite.all():
        raise DataError(f"{directory.name}: member {is_finite.argmin()} is not finite at {INPUT_SCALE_GEV:g} GeV")
    error_type, members, caveat = _convert_errors(pdf_set, members)
    has_confidence_level = error_type != "replicas" and 0 < pdf_set.errorConfLevel < 100
    notes = {
        "source": directory.name,
        "source_hash": compute_source_hash(directory),
        "description": pdf_set.description,
        "valence": _format_valence(valence_numbers),
        "scale_gev2": f"{INPUT_SCALE_GEV**2:g}",
        "members": str(len(members)),
        "error_type": error_type,
        "confidence_level": str(pdf_set.errorConfLevel if has_confidence_level else ONE_SIGMA_PERCENT),
        "x_min": f"{first_pdf.xMin:g}",
        "x_max": f"{first_pdf.xMax:g}",
    }
    notes |= _read_qcd_notes(pdf_set, first_pdf)
    if caveat:
        notes["note"] = caveat
    return PdfTable(table_name, dict(zip(member_columns[0], members.swapaxes(0, 1), strict=True)), notes)


def _convert_errors(pdf_set: Any, members: np.ndarray) -> tuple[str, np.ndarray, str]:
    """Return one of `ERROR_TYPES`, the `members` in that convention, and a caveat or an empty string."""
    error_type, *parameters = pdf_set.errorType.split("+")
    core_count = len(members) - 2 * len(parameters)  # Each parameter, such as alpha_s, adds two members at the end.
    if len(members) == 1:
        return "none", members, ""
    if error_type in ("variations", "custom") and not parameters:
        return "symmhessian", members, "each of the set's variations is taken as one standard deviation, either way"
    is_known = error_type in ERROR_TYPES and all(re.fullmatch(r"\w+", parameter) for parameter in parameters)
    if not is_known or core_count < 2 or (error_type == "hessian" and core_count % 2 == 0):
        raise DataError(
            f"{pdf_set.name}: cannot use {len(members)} members of error type '{pdf_set.errorType}'; its ErrorType "
            "must be replicas, symmhessian, hessian (with pairs of members), variations or custom"
        )
    if error_type == "replicas":
        caveat = f"the variations of {' and '.join(parameters)} are left out of the errors" if parameters else ""
        return error_type, members[:core_count], caveat
    if error_type == "symmhessian" and parameters:  # A parameter's members are a pair, so each eigenvector needs one.
        pairs = []
        for shifted in members[1:core_count]:
            pairs += [shifted, 2 * members[0] - shifted]
        return "hessian", np.array([members[0], *pairs, *members[core_count:]]), ""
    return error_type, members, ""  # As in LHAPDF, a parameter's two members count as one more eigenvector's.


def _count_valence_quarks(member: _Member, set_name: str) -> dict[str, int]:
    """Return the non-zero integrals of q - qbar. They identify the hadron, because a set's header can be wrong."""
    integrals = {quark: float(member.compute_valence(quark) @ get_moment_weights(1)) for quark in QUARKS}
    rounded = {quark: round(integral) for quark, integral in integrals.items() if math.isfinite(integral)}
    valence_numbers = {quark: number for quark, number in rounded.items() if number}
    has_integer_integrals = all(
        abs(integral - valence_numbers.get(quark, 0)) < VALENCE_TOLERANCE * max(1, abs(integral))
        for quark, integral in integrals.items()
    )
    if not valence_numbers or not has_integer_integrals:
        description = " and ".join(f"{integrals[quark]:.2f} for {quark}" for quark in ("u", "d", "s"))
        raise DataError(f"{set_name} is not a charged hadron's set: its valence quarks integrate to {description}")
    return valence_numbers


def _format_valence(valence_numbers: Mapping[str, int]) -> str:
    """Return text such as "u dbar", with the quarks before the antiquarks."""
    quarks = []
    for quark, number in valence_numbers.items():
        quarks += [quark if number > 0 else f"{quark}bar"] * abs(number)
    return " ".join(sorted(quarks, key=len))


def _read_qcd_notes(pdf_set: Any, pdf: Any) -> dict[str, str]:
    """Return the notes that evolution needs, or none if the set does not define them."""
    try:
        flavour_count = int(pdf_set.get_entry("NumFlavors")) if pdf_set.has_key("NumFlavors") else 6
        masses = [
            pdf.quarkThreshold(quark_id) if quark_id <= flavour_count else INACTIVE_THRESHOLD_GEV * quark_id
            for quark_id in HEAVY_QUARK_IDS
        ]
        alpha_s = pdf.alphasQ(INPUT_SCALE_GEV)
        order = pdf.orderQCD
        coupling_order = int(pdf_set.get_entry("AlphaS_OrderQCD")) if pdf_set.has_key("AlphaS_OrderQCD") else order
    except RuntimeError:
        return {}
    if not (0 < alpha_s < 1 and min(masses) > 0):
        return {}
    notes = {"loops": str(order + 1)}
    if coupling_order != order:
        notes["coupling_loops"] = str(coupling_order + 1)
    notes["alpha_s"] = f"{alpha_s:.6g}"
    notes["masses_gev"] = " ".join(f"{mass:g}" for mass in masses)
    return notes


class _Member:
    """One member's x f(x) at the knots. Beyond its grid, it is extrapolated as a power of x or of 1 - x."""

    def __init__(self, pdf: Any) -> None:
        self._x_min = pdf.xMin
        self._x_max = 1.0 if pdf.xMax >= 1 else pdf.xMax - X_MAX_MARGIN
        # Valence is a small difference of large numbers at the grid's edge, so the power is taken over up to a decade.
        self._low_x_ratio = min(10.0, max(2.0, 0.01 / self._x_min))
        edge_x = [self._x_min, self._low_x_ratio * self._x_min, self._x_max, max(self._x_min, 2 * self._x_max - 1)]
        x = [*KNOTS.clip(self._x_min, self._x_max).tolist(), *edge_x]
        samples = np.transpose(pdf.xfxQ(PARTON_IDS, x, [INPUT_SCALE_GEV] * len(x)))
        self._samples = dict(zip(PARTON_IDS, samples, strict=True))

    def compute_columns(self, valence_numbers: Mapping[str, int]) -> dict[str, np.ndarray]:
        """Return the columns of a PDF table, for a hadron whose antiquarks have negative `valence_numbers`."""
        columns = {
            f"{quark}_v": np.sign(number) * self.compute_valence(quark) for quark, number in valence_numbers.items()
        }
        for quark, quark_id in QUARK_IDS.items():
            if quark in valence_numbers:  # The sea is twice whichever of q and qbar has no valence part.
                sea = 2 * self._samples[-quark_id if valence_numbers[quark] > 0 else quark_id]
            else:
                sea = self._samples[quark_id] + self._samples[-quark_id]
            columns[f"{quark}_sea"] = self._extrapolate(sea, MIN_SEA_POWER)
        columns[GLUON] = self._extrapolate(self._samples[GLUON_ID], MIN_SEA_POWER)
        return columns

    def compute_valence(self, quark: str) -> np.ndarray:
        """Return x (q - qbar) at the knots."""
        quark_id = QUARK_IDS[quark]
        return self._extrapolate(self._samples[quark_id] - self._samples[-quark_id], MIN_VALENCE_POWER)

    def _extrapolate(self, samples: np.ndarray, min_power: float) -> np.ndarray:
        """Return the values at the knots, from `samples` at the clipped knots and at two points near each edge."""
        rounded = [float(f"{sample:.9g}") for sample in samples.tolist()]
        *knot_values, low_edge, low_inner, high_edge, high_inner = rounded
        values = np.array(knot_values)
        is_below = self._x_min > KNOTS
        low_power = _estimate_power(low_edge, low_inner, self._low_x_ratio, min_power)
        values[is_below] *= (KNOTS[is_below] / self._x_min) ** low_power
        is_above = self._x_max < KNOTS
        if is_above.any():
            high_power = _estimate_power(high_edge, high_inner, 2, MIN_VALENCE_POWER)
            values[is_above] *= ((1 - KNOTS[is_above]) / (1 - self._x_max)) ** high_power
        return values


def _estimate_power(edge_value: float, inner_value: float, distance_ratio: float, min_power: float) -> float:
    """Return the power of the distance from x = 0 or 1, which is `distance_ratio` times larger at the inner point."""
    if edge_value * inner_value <= 0:
        return 1.0
    return float(np.clip(np.log(inner_value / edge_value) / np.log(distance_ratio), min_power, MAX_POWER))
