"""The hashes of networks and penalties that are Python objects."""

import pytest

from gpdml.config.objects import freeze_object
from gpdml.support.errors import UserCodeError

CELL = """
import numpy as np
import torch

GAIN = np.array([2.0])

def activate(points):
    return torch.sin(GAIN[0] * points)

class Waves(torch.nn.Linear):
    def forward(self, points, shift=0):
        return activate(super().forward(points)) + shift
"""


def freeze_cell(source, file_name="cell-1"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file_name, "exec"), namespace)
    return freeze_object(namespace["Waves"], "Waves")


def test_hash_ignores_position_comments_and_unused_names():
    assert freeze_cell(f"# A comment\nUNUSED = 1\n{CELL}", "cell-7").hash == freeze_cell(CELL).hash


@pytest.mark.parametrize(
    "old, new", [("[2.0]", "[2.5]"), ("sin", "cos"), ("shift=0", "shift=1"), ("+ shift", "- shift")]
)
def test_hash_covers_all_that_the_object_uses(old, new):
    assert freeze_cell(CELL.replace(old, new)).hash != freeze_cell(CELL).hash


def test_unpicklable_value_is_refused():
    with pytest.raises(UserCodeError, match="cannot be sent to the workers"):
        freeze_cell(CELL.replace("np.array([2.0])", "[__import__('threading').Lock()]"))


def test_local_import_inside_a_function_is_refused(workspace, monkeypatch):
    monkeypatch.syspath_prepend(workspace)
    (workspace / "blocks.py").touch()
    freeze_cell(CELL.replace("    return torch", "    import math, gpdml.losses, scipy.special\n    return torch"))
    with pytest.raises(UserCodeError, match="activate imports your module 'blocks'"):
        freeze_cell(CELL.replace("    return torch", "    import blocks\n    return torch"))
