"""Q^2 F tends to a constant, as quark counting predicts. In a card: `penalties: {flat: asymptotic.py:flat}`."""

import torch


def flat(model, tolerance=0.03):
    """From 10 to 80 GeV^2, Q^2 F may change by about `tolerance` each time that Q^2 doubles."""
    q2 = torch.tensor([10.0, 20.0, 40.0, 80.0])
    form_factor = model.integral(q2)
    return (q2.to(form_factor) * form_factor).log().diff() / tolerance
