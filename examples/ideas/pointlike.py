"""The transverse size vanishes as x tends to 1. In a card: `penalties: {pointlike: pointlike.py:pointlike}`."""

import torch

from gpdml.losses import one_sided


@one_sided  # <b^2> is never negative.
def pointlike(model, size=0.1):
    """Near x = 1, <b^2> may be about `size` times (1 - x), in fm^2."""
    x = [0.9, 0.95, 0.99]
    mean_square_b = model.mean_square_b(x)
    return mean_square_b / (size * (1 - torch.tensor(x).to(mean_square_b)))
