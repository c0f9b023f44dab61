"""Fuzz tests: a corrupted file gives valid points or a GpdmlError, never a traceback."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpdml import GpdmlError
from gpdml.data.reader import read_dataset
from tests.data.tables import SAME_POINTS, VALENCE, get_numbers
from tests.helpers import write_file

TABLES = SAME_POINTS | {
    "moments.csv": VALENCE + "# pion_mass: 0.3\n-t,A_30,err,A_40,err,D,err\n0.1,0.1,0.01,0.05,0.01,-1,0.1\n",
    "rows.csv": "# scale: 3 GeV\nobservable,flavour,x,-t,value\nH,sea,0.2,0.5,0.3(1)\nA_20,u+d,,0.5,0.4(1)\n",
    "wide.csv": "# samples: jackknife\n# observable: F\n-t,s1,s2,s3,s4,s5\n0.5,0.51,0.52,0.5,0.48,0.49\n",
    "long.csv": "# samples: jackknife\nsample,-t,F\n" + "".join(f"{n},0.5,0.5{n}\n" for n in range(5)),
}


@pytest.mark.parametrize(
    "text",
    ["[" * 30 + "]" * 30, "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))],
    ids=["deep", "aliases"],
)
def test_yaml_bomb_is_rejected(text):
    with pytest.raises(GpdmlError, match="past the limits"):
        read_dataset(write_file("bomb.yaml", text))


FRAGMENTS = [
    *",;\t \n\"'#:-+±()[]{}%&*!e.",
    "",
    "nan",
    "1e999",
    "0",
    "9" * 400,
    "\0",
    "Q2",
    "stat",
    "- ",
    "x",
    "\r",
    "*a",
    "&a ",
]


@settings(max_examples=500, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(sorted(TABLES)),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(FRAGMENTS)), max_size=4),
)
def test_corrupted_file_is_valid_or_rejected(name, edits):
    text = TABLES[name]
    for relative_position, deleted_count, fragment in edits:
        index = int(relative_position * len(text))
        text = text[:index] + fragment + text[index + deleted_count :]
    try:
        dataset = read_dataset(write_file(name, text))
    except GpdmlError:
        assert text != TABLES[name]
        return
    assert np.isfinite(get_numbers(dataset)).all()
    assert dataset.error.min() > 0
    assert dataset.minus_t.min() >= 0


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("prefix, suffix", [("", "\n\n"), ("\n", ""), ("# note: edited\n", "")])
def test_harmless_edit_keeps_hash(name, prefix, suffix):
    expected = read_dataset(write_file(name, TABLES[name])).hash
    text = prefix + TABLES[name].removeprefix("\ufeff") + suffix
    assert read_dataset(write_file(name, text)).hash == expected
