import sys

import pytest

from gpdml.support import parallel
from gpdml.support.errors import GpdmlError
from tests.helpers import ROOT, run_process

THREAD_COUNT_SCRIPT = """
from gpdml.support import parallel

def count_threads():
    import torch
    torch.ones(300, 300).exp() @ torch.ones(300, 300)
    return torch.get_num_threads()

print(parallel.run_tasks([count_threads]), count_threads(), parallel.run_tasks([count_threads]))
"""


def test_worker_has_one_thread_before_and_after_its_parent_uses_pytorch():
    assert (
        run_process([sys.executable, "-c", THREAD_COUNT_SCRIPT], cwd=ROOT, env={"OMP_NUM_THREADS": "2"}).stdout
        == "[1] 2 [1]\n"
    )


def raise_user_error():
    raise GpdmlError("mine.py:Waves failed:\nTraceback (most recent call last):\n  line 3")


def test_worker_error_keeps_its_complete_message():
    with pytest.raises(GpdmlError, match=r"(?s)failed:.*line 3$"):
        parallel.run_tasks([raise_user_error])
