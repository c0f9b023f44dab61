"""The global random generators, from which a user's code draws."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def seed_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch's CPU, and restore their states on exit.

    PyTorch is included only if it has been imported, so that callers without tensors do not import it.

    Args:
        seed: An integer of at most 64 bits.
    """
    seed = int(seed)  # Python's generator does not accept a NumPy integer.
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        stack.callback(np.random.set_state, np.random.get_state())
        np.random.seed(divmod(seed % 2**64, 2**32))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield
