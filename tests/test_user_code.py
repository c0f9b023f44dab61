"""The user's code that runs is the code that was hashed."""

import sys
from functools import partial
from pathlib import Path

import pytest

from gpdml.config import code
from gpdml.config.loading import load_card
from gpdml.support import parallel
from gpdml.support.errors import UserCodeError
from gpdml.support.hashing import compute_hash


def write_files(files):
    """Write each text to its path. Spawned workers import this module, so it avoids the slow `tests.helpers`."""
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def create_card(reference):
    return load_card("quark").model_copy(update={"penalties": {"mine": reference}})


def call_reference(reference):
    return code.load_callable(reference)()


@pytest.fixture
def user_files():
    write_files(
        {
            "ideas/mine.py": "import neighbour\ndef get():\n    from lib.values import VALUE\n    return VALUE\n",
            "ideas/neighbour.py": "import json, gpdml.config\n",
            "lib/values.py": "from .base import VALUE\n",
            "lib/base.py": "VALUE = 1\n",
            "unused.py": "VALUE = 0\n",
        }
    )


def test_single_file_has_one_hash():
    text = "import data, numpy\nraise SystemExit\n"
    write_files({"mine.py": text, "numpy/notes.txt": "", "data/notes.txt": ""})
    expected = {"model": code.MODEL_VERSION, "mine.py": compute_hash(text.encode())}
    assert code.compute_code_hashes(create_card("mine.py:get")) == expected


def test_imports_are_hashed_transitively(user_files):
    expected = {"model", "ideas/mine.py", "ideas/neighbour.py", "lib/values.py", "lib/base.py"}
    assert set(code.compute_code_hashes(create_card("ideas/mine.py:get"))) == expected


def test_edited_file_is_reloaded(user_files):
    assert call_reference("ideas/mine.py:get") == 1
    write_files({"lib/base.py": "VALUE = 2\n"})
    assert call_reference("ideas/mine.py:get") == 2


def test_edited_module_is_reloaded(monkeypatch, workspace):
    write_files(
        {
            "src/my_package/__init__.py": '"""A package."""\n',
            "src/my_package/mine.py": "import my_package.base\ndef get():\n    return my_package.base.VALUE\n",
            "src/my_package/base.py": "VALUE = 1\n",
        }
    )
    monkeypatch.syspath_prepend(workspace / "src")
    expected = {"model", "my_package.mine", "src/my_package/base.py"}
    assert set(code.compute_code_hashes(create_card("my_package.mine:get"))) == expected
    assert call_reference("my_package.mine:get") == 1
    write_files({"src/my_package/base.py": "VALUE = 2\n"})
    assert call_reference("my_package.mine:get") == 2


def test_installed_module_is_not_copied():
    assert code.load_callable("pytest:approx") is pytest.approx


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_workers_run_hashed_bytes(user_files, monkeypatch, start_method):
    monkeypatch.setenv("GPDML_START_METHOD", start_method)
    card = create_card("ideas/mine.py:get")
    hashes = code.compute_code_hashes(card)
    write_files({"lib/base.py": "VALUE = 2\n"})
    Path("ideas/mine.py").unlink()
    tasks = [partial(call_reference, "ideas/mine.py:get"), partial(code.compute_code_hashes, card)]
    assert parallel.run_tasks(tasks, 1) == [1, hashes]


def test_edit_after_hashing_is_rejected(user_files):
    card = create_card("ideas/mine.py:get")
    hashes = code.compute_code_hashes(card)
    write_files({"lib/base.py": ""})
    with pytest.raises(UserCodeError, match=r"lib/base\.py changed"):
        code.check_code_unchanged(card, hashes)


def test_local_file_shadows_no_library():
    write_files({"mine.py": "from colorsys import get\n", "colorsys.py": "def get():\n    return 1\n"})
    assert call_reference("mine.py:get") == 1
    assert not hasattr(sys.modules.get("colorsys"), "get")


def test_unhashed_import_is_rejected(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_files({"mine.py": "import sys\nsys.path.append('lib')\nimport unhashed\n", "lib/unhashed.py": ""})
    with pytest.raises(UserCodeError, match=r"unhashed\.py cannot be hashed"):
        code.load_callable("mine.py:get")


def test_traceback_shows_imported_file():
    write_files({"mine.py": "import broken\n", "broken.py": "1 / 0\n"})
    with pytest.raises(UserCodeError, match=r'broken.py", line 1'):
        code.load_callable("mine.py:get")


def test_top_level_draws_repeat():
    text = "import numpy\nVALUE = numpy.random.rand()\ndef get():\n    return VALUE\n"
    write_files({"mine.py": text})
    first_value = call_reference("mine.py:get")
    write_files({"mine.py": text + "# A comment makes it execute again.\n"})
    assert call_reference("mine.py:get") == first_value
