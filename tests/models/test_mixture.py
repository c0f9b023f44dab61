"""The mixture against closed forms, as it is trained and as it is saved."""

import inspect

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import beta, k0
from scipy.stats import kstest, norm

from gpdml.config.loading import load_bundled_card
from gpdml.models import GPD, MLP, Pdf
from gpdml.models.gpd import DEFAULT_GRID
from gpdml.models.model import Model
from gpdml.models.scalars import ScalarLayout
from gpdml.models.tabulated import TabulatedMixture
from gpdml.physics.constants import HBAR_C_GEV_FM
from gpdml.physics.knots import KNOTS
from gpdml.physics.observables import CHARGE_FORM_FACTOR
from gpdml.physics.transverse import compute_gaussian
from gpdml.sectors import GLUON, QUARK
from tests.helpers import create_problem

X = np.array([0.05, 0.3, 0.8])
MINUS_T = np.array([0.1, 1.0, 5.0])
seeds = st.integers(0, 10**6)
few_examples = settings(max_examples=15)


def create_power_law_pdf(card=QUARK, a=0.7, b=1.1, members=1):
    return Pdf(card, KNOTS, np.tile(KNOTS**a * (1 - KNOTS) ** b, (members, len(card.columns), 1)))


def create_module(pdf, *rows):
    """Return a module with no correction, and one of `rows` as the scalars of each function."""
    module = GPD(pdf, width=4, depth=1).double()
    scalars = np.append([[*row, 0, 0][:5] for row in rows], 0)
    module.shifts.data = torch.tensor(scalars) - module.start
    return module.requires_grad_(False)


def create_plain_module(c=1.0, sigma=1.0, theta=0.0, pdf=None):
    return create_module(pdf or create_power_law_pdf(), [np.log(c), np.log(sigma), theta])


def draw_module(card, seed, members=1):
    anchors = ScalarLayout(card).draw_anchors(members, seed)
    member_seeds = range(seed, seed + members)
    return GPD(create_power_law_pdf(card, members=members), seeds=member_seeds, anchors=anchors, width=8, depth=2)


@torch.no_grad()
def tabulate_module(module):
    mixture = module.build_mixture()
    return TabulatedMixture(module.pdf, mixture.scalars.numpy(), mixture.table.numpy())


@few_examples
@given(st.floats(0.55, 1), st.floats(1, 3), st.integers(1, 5))
def test_valence_moments_are_beta_functions(a, b, n):
    actual = create_plain_module(pdf=create_power_law_pdf(QUARK, a, b)).moment(n, 0).item()
    assert actual == pytest.approx(beta(a + n - 1, b + 1) / beta(a, b + 1), rel=2e-4)


def test_zero_spread_gives_regge_factor():
    actual = create_plain_module(0.8, 1e-12, 1.0).ratio(X, MINUS_T)[0].numpy()
    assert actual == pytest.approx(np.tile(np.exp(-0.8 * MINUS_T), (3, 1)))


@few_examples
@given(st.floats(0.2, 2), st.floats(0, np.pi / 2))
def test_unit_spread_gives_monopole(c, theta):
    module = create_plain_module(c, 1, theta)
    expected = 1 / (1 + c * MINUS_T / np.log(2))
    assert module.integral(MINUS_T)[0].numpy() == pytest.approx(expected, rel=2e-3)
    assert tabulate_module(module).predict_curve(CHARGE_FORM_FACTOR, MINUS_T)[0] == pytest.approx(expected, rel=2e-3)


def test_factorised_monopole_has_k0_density():
    b_fm = np.linspace(0.1, 1.2, 12)
    mass = np.sqrt(np.log(2) / 1.3) / HBAR_C_GEV_FM
    expected = mass**2 * k0(mass * b_fm) / (2 * np.pi)
    model = tabulate_module(create_plain_module(1.3))
    assert model.density_ratio(X, b_fm)[0] == pytest.approx(np.tile(expected, (3, 1)), rel=2e-3)


@few_examples
@given(st.sampled_from([QUARK, GLUON]), seeds)
def test_prior_members_are_physical(card, seed):
    model = tabulate_module(draw_module(card, seed))
    [function] = card.functions
    ratio = model.ratio(X, np.linspace(1e-12, 40, 21))
    assert ratio[..., 0] == pytest.approx(1, abs=1e-8)
    assert (np.diff(ratio) <= 0).all()
    b_fm = np.geomspace(1e-8, 1e4, 500)
    density = model.transform_ratio(function, X, compute_gaussian, b_fm)
    assert density.min() >= 0
    assert np.trapezoid(2 * np.pi * b_fm**2 * density, np.log(b_fm)) == pytest.approx(1, abs=1e-3)


def test_table_matches_module():
    module = draw_module(QUARK, 1, members=5)
    saved = tabulate_module(module)
    x = np.geomspace(1e-3, 0.99, 90)
    minus_t = np.linspace(0, 3, 300)
    sparse_ratios = saved.ratio(x[::20], minus_t[::13])
    assert module.ratio(x[::20], minus_t[::13]).detach().numpy() == pytest.approx(sparse_ratios, abs=1e-3)
    assert saved.ratio(x, minus_t)[:, ::20, ::13] == pytest.approx(sparse_ratios, abs=1e-3)
    dense_curve = saved.predict_curve(CHARGE_FORM_FACTOR, minus_t)[:, ::60]
    assert dense_curve == pytest.approx(saved.predict_curve(CHARGE_FORM_FACTOR, minus_t[::60]), abs=1e-6)


def test_module_is_twice_differentiable():
    module = draw_module(QUARK, 3).double()
    x = torch.tensor([0.213, 0.607], dtype=torch.float64, requires_grad=True)
    minus_t = torch.tensor([0.4], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(module, (x, minus_t), atol=1e-4)
    name = "hidden.network.biases.0"

    def evaluate_gpd(bias, output):
        return torch.func.functional_call(module, {name: bias, "output": output}, (0.3, 1.0))

    output = torch.full_like(module.output, 0.3, requires_grad=True)
    assert torch.autograd.gradgradcheck(evaluate_gpd, (module.get_parameter(name), output))


def test_derivatives_match_closed_form():
    module = create_plain_module(0.8, 1e-12)
    x_and_minus_t = torch.tensor([0.3, 0.5], dtype=torch.float64)
    actual = torch.func.jacrev(torch.func.grad(lambda point: module(point[0], point[1]).sum().log()))(x_and_minus_t)
    assert actual.numpy() == pytest.approx(np.diag([0.3 / 0.3**2 - 1.1 / 0.7**2, 0]), abs=2e-3)


def test_module_trains_with_adam():
    model = GPD(create_power_law_pdf(), width=8, depth=1)
    minus_t = np.linspace(0.1, 3, 10)
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    target = torch.tensor(1 / (1 + minus_t / 0.9))
    for _ in range(100):
        optimiser.zero_grad()
        chi2 = (model.integral(minus_t)[0] - target).square().sum() / 0.01**2
        (chi2 + model.prior().sum()).backward()
        optimiser.step()
    assert model.integral(minus_t)[0].tolist() == pytest.approx(target.tolist(), abs=0.01)
    assert model(0.5, [0, 1]).shape == (1, 1, 2)
    assert MLP(2, 5, 3, 0.1)(torch.zeros(7, 2)).shape == (7, 5)


@pytest.mark.parametrize("settings", [{"width": 4, "depth": 1}, {"width": 40, "depth": 4, "activation": "tanh"}])
def test_correction_has_prior_width(settings):
    member_count = 300
    anchors = ScalarLayout(QUARK).draw_anchors(member_count, 0)
    module = GPD(create_power_law_pdf(members=member_count), anchors=anchors, lambda_=4, **settings)
    correction = module.build_mixture().field @ torch.tensor(np.linalg.inv(DEFAULT_GRID.coefficient_matrix).T)
    assert correction.square().mean().sqrt().item() == pytest.approx(0.55 / 2, rel=0.1)


def test_anchors_follow_independent_priors():
    layout = ScalarLayout(load_bundled_card("pion"))
    anchors = layout.select_shapes(layout.draw_anchors(2000, 0))
    log_c, _, theta = np.moveaxis(anchors, 2, 0)
    assert kstest(log_c[:, 2], norm(-0.5, 0.7).cdf).pvalue > 0.01
    assert kstest((1 - theta[:, 1] / (np.pi / 2)) ** (1 / 1.5), "uniform").statistic < 1e-3
    for scalar in range(anchors.shape[2]):
        assert np.abs(np.corrcoef(anchors[..., scalar].T) - np.eye(3)).max() < 0.08


@pytest.mark.parametrize("name", ["ratio", "integral", "moment", "mean_square_b", "density", "compute_distortion"])
def test_module_has_model_signatures(name):
    assert inspect.signature(getattr(GPD, name)).parameters == inspect.signature(getattr(Model, name)).parameters


def test_forward_takes_scale():
    module = GPD(create_problem().central_pdf, width=4, depth=1)
    expected = tabulate_module(module)(X, MINUS_T, mu=10)
    assert module(X, MINUS_T, mu=10).detach().numpy() == pytest.approx(expected, rel=2e-3)
