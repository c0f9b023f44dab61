"""Selecting and joining arrays that have a row for each member or point."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

type Index = slice | np.ndarray | list[int]


@dataclass(frozen=True, eq=False)
class Rows:
    """A base class for dataclasses whose fields are arrays with the same length along the first axis."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Index) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all `parts`, in their order."""
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def slice_attributes[T](source: T, members: Index, *names: str) -> T:
    """Return a shallow copy of `source` in which the attributes `names` are indexed by `members`."""
    sliced = copy.copy(source)
    vars(sliced).update({name: getattr(source, name)[members] for name in names})
    return sliced


def split_into_chunks(count: int, size: int) -> list[slice]:
    """Return consecutive slices of length `size`, or 1 if that is larger, which cover `count` rows."""
    step = max(size, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def compute_spans(sizes: Iterable[int]) -> list[slice]:
    """Return the slice that each part occupies in a concatenation of parts with these `sizes`."""
    return [slice(*bounds) for bounds in pairwise(accumulate(sizes, initial=0))]
