import pickle

import numpy as np
import pytest

from gpdml.analyses.truths import FORMS, resolve_truth
from gpdml.support.errors import UserCodeError
from tests.helpers import create_problem, write_file


def test_some_exponents_do_not_factorise():
    grid = np.meshgrid([0.2, 0.7], [0.5, 3.0])
    ranks = [np.linalg.matrix_rank(np.log(form(*grid)), 1e-6) for form in FORMS.values()]
    assert len(ranks) == 8
    assert ranks.count(2) >= 2


def test_unnormalised_truth_is_rejected():
    write_file("bad.py", "def h(x, minus_t):\n    return 2 + 0 * x\n")
    with pytest.raises(UserCodeError, match="1 at t = 0"):
        resolve_truth("bad.py:h", create_problem())


def test_truth_keeps_its_imported_file():
    write_file("mine.py", "from slope import SLOPE\ndef h(x, minus_t):\n    return 1 / (1 + SLOPE * minus_t)\n")
    write_file("slope.py", "SLOPE = 1\n")
    before_edit = resolve_truth("mine.py:h", create_problem())
    write_file("slope.py", "SLOPE = 3\n")
    after_edit = resolve_truth("mine.py:h", create_problem())
    assert pickle.loads(pickle.dumps(before_edit)).form(0.5, 1) == 0.5
    assert after_edit.form(0.5, 1) == 0.25
