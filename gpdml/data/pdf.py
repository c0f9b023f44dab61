"""A PDF set at 2 GeV as a small table: x f(x) of every member, for each valence quark, each sea and the gluon."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from statistics import NormalDist

import numpy as np

from gpdml.config.card import GLUON, SEA, Card, get_valence_column
from gpdml.data.serialisation import serialise_qcd
from gpdml.formats import release_0_1
from gpdml.physics.evolution import Qcd
from gpdml.physics.knots import KNOTS, get_moment_weights
from gpdml.readers import header
from gpdml.support.errors import DataError
from gpdml.support.files import format_comment_header, read_text, write_text
from gpdml.support.hashing import compute_hash

FORMAT_VERSION = 2
ERROR_TYPES = ("replicas", "hessian", "symmhessian", "none")
ONE_SIGMA_PERCENT = 68.268949
# Lower bounds of two denominators: the symmetric error at a knot, and the momentum of the sea and the gluon.
MIN_ERROR = 1e-30
MIN_MOMENTUM = 1e-12
LIMITATIONS = {
    "rebuilt": "is rebuilt from published parameters, and is not the official grid",
    "a model": "is a model, and was not fitted to data",
    "no errors": "has no errors, so the bands leave out the PDF's uncertainty",
}


@dataclass(frozen=True, eq=False)
class PdfTable:
    """The members of a PDF set at the input scale.

    Attributes:
        name: The stem of its file.
        members: x f(x) of each column, such as `u_v`, as (members, knots).
        notes: The keys of its file's header, such as `error_type`.
        x: The knots, which all tables share.
    """

    name: str
    members: dict[str, np.ndarray]
    notes: dict[str, str]
    x = KNOTS

    @cached_property
    def hash(self) -> str:
        """A hash of all that enters a fit: the error convention, the QCD parameters and the members."""
        columns = chain.from_iterable(sorted(self.members.items()))
        return compute_hash(self.notes["error_type"], self.notes["confidence_level"], serialise_qcd(self.qcd), *columns)

    @property
    def is_rebuilt(self) -> bool:
        """Whether it is rebuilt from published parameters, and is not the official grid."""
        return "rebuilt" in self.notes["source"].lower()

    @property
    def label(self) -> str:
        """Its name for display, followed by any of its `LIMITATIONS`."""
        limitations = ", ".join(self._limitations)
        return f"{self.name} ({limitations})" if limitations else self.name

    @property
    def caveats(self) -> list[str]:
        """The sentences about this set that every fit to it reports."""
        caveats = [f"The PDF set {self.name} {LIMITATIONS[limitation]}." for limitation in self._limitations]
        if self.qcd and self.qcd.unsupported_reason:
            caveats.append(f"The PDF set {self.name} serves at 2 GeV alone: {self.qcd.unsupported_reason}.")
        note = self.notes.get("note")
        if note:
            caveats.append(f"In the PDF set {self.name}, {note.rstrip('.')}.")
        return caveats

    @property
    def valence(self) -> dict[str, int]:
        """Its hadron's valence content, such as {"u": 1, "dbar": 1}."""
        quarks = self.notes["valence"].split()
        return {quark: quarks.count(quark) for quark in quarks}

    @property
    def has_sea(self) -> bool:
        """Whether it has the columns of the sea, which a table of format 1 lacks."""
        return self.members.keys() >= set(SEA)

    @property
    def qcd(self) -> Qcd | None:
        """Its order and coupling, or None if the table does not record them."""
        if "alpha_s" not in self.notes:
            return None
        charm, bottom, top = map(float, self.notes["masses_gev"].split())
        loops = int(self.notes["loops"])
        coupling_loops = int(self.notes.get("coupling_loops", 0)) or None
        return Qcd(loops, float(self.notes["alpha_s"]), (charm, bottom, top), coupling_loops=coupling_loops)

    def check_compatible(self, card: Card) -> None:
        """Check that the set has the columns of `card`, and is of its hadron or of the antiparticle.

        A hadron and its antiparticle have the same GPDs.

        Raises:
            DataError: If the set is incompatible with `card`.
        """
        conjugate = {quark[0] if "bar" in quark else f"{quark}bar": count for quark, count in self.valence.items()}
        if card.valence not in (self.valence, conjugate):
            expected_quarks = chain.from_iterable([quark] * count for quark, count in card.valence.items())
            raise DataError(
                f"the PDF set '{self.name}' is not a {card.hadron}'s: its valence quarks are {self.notes['valence']}, "
                f"and those of the {card.name} card are {' '.join(expected_quarks)}"
            )
        if not self.members.keys() >= set(card.columns):
            raise DataError(
                f"the PDF table '{self.name}' is of format 1, which has no sea, and the {card.name} card needs one; "
                "import its set again with `gpdml pdf import --force`"
            )

    def central(self, card: Card) -> np.ndarray:
        """Return the central PDF: member 0, or the mean of replicas, which member 0 need not equal.

        Args:
            card: The run card, which selects the columns.

        Returns:
            x f(x), as (the card's columns, knots).

        Raises:
            DataError: If the set is incompatible with `card`.
        """
        return self._central_member[self._get_column_indices(card)]

    def compute_error(self, card: Card) -> np.ndarray:
        """Return the symmetric error of x f(x) at one standard deviation, as (the columns of `card`, knots)."""
        indices = self._get_column_indices(card)
        if self.notes["error_type"] == "replicas":
            return self._stacked_members[1:, indices].std(axis=0, ddof=min(1, len(self._stacked_members) - 2))
        return self._asymmetric_errors.mean(0)[indices]

    def draw_members(self, card: Card, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return each replica in turn in a random order, or Gaussian draws of Hessian errors.

        Args:
            card: The run card, which selects the columns.
            count: The number of draws.
            rng: The source of random numbers.

        Returns:
            x f(x), which is never negative, as (count, the card's columns, knots).
        """
        if self.notes["error_type"] == "replicas":
            replicas = self._stacked_members[1:]
            draws = replicas[np.resize(rng.permutation(len(replicas)), count)]
            linear_draws = draws
        else:
            draws, linear_draws = self._draw_hessian(count, rng)
        draws = draws.clip(min=0)
        if self.has_sea:  # The sea and the gluon are rescaled to cancel the momentum that clipping and stretching add.
            is_rescaled = np.isin(list(self.members), [*SEA, GLUON])
            excess_momentum = _compute_momentum(draws - linear_draws)
            rescaled_momentum = _compute_momentum(draws[:, is_rescaled])
            draws[:, is_rescaled] *= (1 - excess_momentum / rescaled_momentum.clip(min=MIN_MOMENTUM))[:, None, None]
        return draws[:, self._get_column_indices(card)]

    def write(self, path: Path) -> None:
        """Write it as a CSV file at `path`, which `read_pdf_table` reads back with the same hash."""
        titles = ["x"]
        for column, members in self.members.items():
            titles += [f"x{column}_{index}" for index in range(len(members))]
        rows = np.vstack([KNOTS, *self.members.values()]).T.tolist()
        lines = [",".join(titles), *(",".join(map(repr, row)) for row in rows), ""]
        write_text(path, format_comment_header({"format_version": FORMAT_VERSION} | self.notes) + "\n".join(lines))

    def _draw_hessian(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return stretched draws, and the linear ones that they derive from, each as (count, columns, knots).

        A linear draw steps along the symmetric part of each eigenvector. At each x it is then stretched to the set's
        upward or downward error, so that the median is the set's centre however the asymmetries add up.
        """
        symmetric_shifts = (self._eigenvector_shifts[0] - self._eigenvector_shifts[1]) / 2
        steps = np.tensordot(rng.standard_normal((count, len(symmetric_shifts))), symmetric_shifts, 1)
        symmetric_error = np.linalg.norm(symmetric_shifts, axis=0).clip(min=MIN_ERROR)
        upward_stretch, downward_stretch = self._asymmetric_errors / symmetric_error
        stretched_steps = steps * np.where(steps > 0, upward_stretch, downward_stretch)
        return self._central_member + stretched_steps, self._central_member + steps

    def _get_column_indices(self, card: Card) -> list[int]:
        self.check_compatible(card)
        return [list(self.members).index(column) for column in card.columns]

    @property
    def _limitations(self) -> list[str]:
        conditions = {
            "rebuilt": self.is_rebuilt,
            "a model": self.notes.get("origin") == "model",
            "no errors": self.notes["error_type"] == "none",
        }
        return [limitation for limitation in LIMITATIONS if conditions[limitation]]

    @cached_property
    def _stacked_members(self) -> np.ndarray:
        """All members, as (members, columns, knots)."""
        return np.stack(list(self.members.values()), axis=1)

    @cached_property
    def _central_member(self) -> np.ndarray:
        if self.notes["error_type"] == "replicas":
            return self._stacked_members[1:].mean(axis=0)
        return self._stacked_members[0]

    @cached_property
    def _eigenvector_shifts(self) -> np.ndarray:
        """One standard deviation along each eigenvector and against it, as (2, eigenvectors, columns, knots)."""
        shifts = self._stacked_members[1:] - self._central_member
        pairs = [shifts[::2], shifts[1::2]] if self.notes["error_type"] == "hessian" else [shifts, -shifts]
        sigma_count = NormalDist().inv_cdf(0.5 + float(self.notes["confidence_level"]) / 200)
        return np.array(pairs) / sigma_count

    @cached_property
    def _asymmetric_errors(self) -> np.ndarray:
        """The upward and the downward error as LHAPDF defines them, as (2, columns, knots)."""
        upward_shifts = self._eigenvector_shifts.max(0).clip(min=0)
        downward_shifts = self._eigenvector_shifts.min(0).clip(max=0)
        return np.linalg.norm([upward_shifts, downward_shifts], axis=1)


def read_pdf_table(path: Path) -> PdfTable:
    """Read a PDF table that this or an earlier release wrote.

    Raises:
        DataError: If the file is damaged, or is of a later format.
    """
    lines = read_text(path).splitlines()
    notes = header.read_header_fields(lines)
    try:
        return _parse_table(path.stem, lines, notes)
    except KeyError, ValueError, IndexError:
        raise DataError(
            f"{path}: not a PDF table that this version of gpdml wrote; make it again with `gpdml pdf import`"
        ) from None


def _parse_table(name: str, lines: Sequence[str], notes: dict[str, str]) -> PdfTable:
    """Return the table in `lines`, or raise a `KeyError`, a `ValueError` or an `IndexError` if it is invalid."""
    title_line, *rows = (line for line in lines if line and not line.startswith("#"))
    x, *value_columns = np.loadtxt(rows or ["none"], delimiter=",", ndmin=2).T
    values = np.array(value_columns)
    column_names = np.array([title[1:].rpartition("_")[0] for title in title_line.split(",")[1:]])
    members = {column: values[column_names == column] for column in dict.fromkeys(column_names.tolist())}
    version = int(notes.pop("format_version"))
    if version == 1:
        members, notes = release_0_1.upgrade_pdf_table(members, notes)
    table = PdfTable(name, members, notes)
    is_valid = (
        version <= FORMAT_VERSION
        and notes.keys() >= {"source", "x_min", "x_max"}
        and notes["error_type"] in ERROR_TYPES
        and 0 < float(notes["confidence_level"]) < 100
        and np.isfinite(values).all()
        and np.array_equal(x, KNOTS)
        and members.keys() >= {GLUON, *map(get_valence_column, table.valence)}
        and all(len(column) == int(notes["members"]) for column in members.values())
        and table.hash  # Computing it parses the QCD parameters.
    )
    if not is_valid:
        raise ValueError(f"the PDF table '{name}' is inconsistent")
    return table


def _compute_momentum(pdfs: np.ndarray) -> np.ndarray:
    """Return each member's momentum fraction, summed over the columns of `pdfs`, which is (members, columns, knots)."""
    return (pdfs @ get_moment_weights(2)).sum(1)
