"""The residuals of a batch of members: those of their data, and those of every penalty."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gpdml.config import code
from gpdml.config.arguments import select_penalty_arguments
from gpdml.data.dataset import DataSet
from gpdml.data.problem import Problem
from gpdml.fitting.compression import compress_datasets
from gpdml.losses import ONE_SIDED_ATTRIBUTE, Chi2
from gpdml.models.differentiable import Differentiable, Quadrature
from gpdml.models.grids import MixtureGrid, PaperGrid
from gpdml.models.prediction import Predictor
from gpdml.physics.observables import A_G
from gpdml.results.plan import NO_NOISE, MemberGroup, MemberInputs
from gpdml.results.summary_metrics import SummaryMetric
from gpdml.support.errors import UserCodeError
from gpdml.support.hashing import create_rng
from gpdml.support.rows import Index, compute_spans, slice_attributes

MAX_METRIC_NAME_LENGTH = 200
MetricArrays = dict[str, np.ndarray]  # by metric name, with the members along the first axis


class _Penalty(NamedTuple):
    reference: str
    function: Callable
    arguments_by_group: list[dict[str, Any]]
    draw_noise: Callable[[int], np.ndarray] | None  # from a number of residuals to the noise of all members


class Objective:
    """The residuals of the members of several groups, on one grid. Indexing it selects members.

    Args:
        problem: The card with its data and its PDF.
        groups: The members, in order.
        grid: The nodes on which the model is evaluated.

    Attributes:
        problem: The argument of that name.
        quadrature: The constant weights of the members' PDFs on `grid`.
        predictor: The map from a model to its values at the compressed points.
        chi2: The chi^2 of the compressed points that each member does not hold out.
    """

    def __init__(self, problem: Problem, groups: Sequence[MemberGroup], grid: MixtureGrid | PaperGrid) -> None:
        inputs = MemberInputs.concatenate([group.member_inputs for group in groups])
        self.problem = problem
        self.quadrature = Quadrature(problem.create_pdf(inputs.pdf), grid, problem.device)

        datasets, points = compress_datasets(problem.prepared_datasets, inputs.values, inputs.held_out)
        self.predictor = Predictor(datasets, as_shapes=True)
        self._curve_sizes = self.quadrature.to_tensor(np.concatenate(list(map(problem.compute_sizes, datasets))))
        is_used = ~inputs.held_out[:, points.source_indices]
        self.chi2 = Chi2(datasets, points.values.T, is_used, inputs.factor_anchors)
        self._all_points_chi2 = Chi2(datasets, points.values.T, None, inputs.factor_anchors)
        self._a_g_point_counts = problem.a_g_mask[points.source_indices] * points.counts
        self._chi2_weights = _compute_chi2_weights(problem.prepared_datasets)

        self._group_indices = np.repeat(range(len(groups)), [len(group.member_inputs) for group in groups])
        self._member_indices = np.arange(len(inputs))
        self._penalties: dict[str, _Penalty] = {}
        self._padded_lengths: dict[str, int] = {}
        for name, reference in problem.card.all_penalties.items():
            function = code.load_callable(reference)
            arguments = [select_penalty_arguments(problem.card, name, group.hyperparameters) for group in groups]
            draw_noise = None
            if (inputs.penalty_seed != NO_NOISE).any() and not _is_one_sided(function):
                draw_noise = cache(partial(_draw_penalty_noise, name, inputs.penalty_seed))
            self._penalties[name] = _Penalty(reference, function, arguments, draw_noise)
        code.check_code_unchanged(problem.card, problem.code_hashes)

    def __getitem__(self, members: Index) -> Self:
        names = ("quadrature", "chi2", "_all_points_chi2", "_group_indices", "_member_indices")
        return slice_attributes(self, members, *names)

    def predict_points(self, model: Differentiable) -> Tensor:
        """Return the prediction for the compressed points, as (members, points)."""
        return self.join_patches(self.predictor.predict_patches(model))

    def join_patches(self, patches: Sequence[Tensor]) -> Tensor:
        """Return the values of `patches` by point. A free factor refers to its curve's size with the central PDF."""
        return self.predictor.join_patches(patches).mul_(self._curve_sizes)

    def compute_residuals(self, model: Differentiable) -> Tensor:
        """Return the residuals of the data and then those of the penalties, as (members, residuals)."""
        return torch.cat([self.compute_data_residuals(model), *self.compute_penalties(model).values()], 1)

    def compute_data_residuals(self, model: Differentiable) -> Tensor:
        """Return the data's residuals. The factors are at their best values, and so add nothing to a gradient."""
        prediction = self.predict_points(model)
        return self.chi2.compute_residuals(prediction, self.chi2.solve_shifts(prediction.detach()))

    def compute_penalties(self, model: Differentiable) -> dict[str, Tensor]:
        """Return each penalty's residuals by its name, with each member's noise, as (members, residuals)."""
        return {name: self._compute_penalty(name, model) for name in self._penalties}

    def _compute_penalty(self, name: str, model: Differentiable) -> Tensor:
        """Return one penalty's residuals. If its arguments differ between groups, it is called once for each group."""
        penalty = self._penalties[name]
        first_arguments = penalty.arguments_by_group[0]
        if all(arguments == first_arguments for arguments in penalty.arguments_by_group):
            return self._call_penalty(penalty, model, first_arguments)
        group_indices, group_sizes = np.unique(self._group_indices, return_counts=True)
        blocks = [
            self._call_penalty(penalty, model, penalty.arguments_by_group[group_index])[span]
            for group_index, span in zip(group_indices, compute_spans(group_sizes.tolist()), strict=True)
        ]
        # All selections of members share `_padded_lengths`, so that their residuals can be compared.
        length = max(self._padded_lengths.get(name, 0), *(block.shape[1] for block in blocks))
        self._padded_lengths[name] = length
        return torch.cat([torch.nn.functional.pad(block, (0, length - block.shape[1])) for block in blocks])

    def _call_penalty(self, penalty: _Penalty, model: Differentiable, arguments: dict[str, Any]) -> Tensor:
        # A penalty may differentiate the model by x or t, so it always runs with autograd enabled.
        with code.wrap_user_errors(penalty.reference), torch.enable_grad():
            residuals = penalty.function(model, **arguments)
        member_count = len(self._group_indices)
        is_tensor = isinstance(residuals, Tensor)
        if not (is_tensor and residuals.ndim > 1 and len(residuals) == member_count):
            actual = f"the shape {tuple(residuals.shape)}" if is_tensor else type(residuals).__name__
            raise UserCodeError(
                f"{penalty.reference} must return a tensor (members, residuals), but for {member_count} members it "
                f"returns {actual}"
            )
        residuals = residuals.flatten(1) if torch.is_grad_enabled() else residuals.detach().flatten(1)
        if penalty.draw_noise is None:
            return residuals
        return residuals + self.quadrature.to_tensor(penalty.draw_noise(residuals.shape[1])[self._member_indices])

    @torch.no_grad()
    def compute_metrics(
        self, model: Differentiable, loss_terms: dict[str, Tensor], summary_metrics: Sequence[SummaryMetric]
    ) -> MetricArrays:
        """Compute the metrics that are logged.

        Args:
            model: The members' model on this objective's grid.
            loss_terms: The terms of the loss other than chi^2 and the penalties, each as (members,).
            summary_metrics: The physical quantities to evaluate in addition.

        Returns:
            The metrics by name. Every chi^2 is per point, except `held_out`, which is yet to be summed over the folds.
        """
        prediction = self.predict_points(model).cpu().numpy()
        shifts = self.chi2.solve_shifts(prediction)
        chi2_by_dataset = self.chi2.sum_by_dataset(self.chi2.compute_residuals(prediction, shifts))
        chi2 = chi2_by_dataset.sum(1)
        penalties = {name: residuals.square().sum(1) for name, residuals in self.compute_penalties(model).items()}
        other_terms = _convert_to_arrays(penalties | loss_terms)

        metrics = {"loss": sum(other_terms.values(), chi2), "chi2": chi2 / len(self.problem.values)} | other_terms
        metrics |= {name: chi2_by_dataset @ weights for name, weights in self._chi2_weights.items()}
        # A Gaussian's chi^2 is that of the training points plus the conditional chi^2 of the held-out points.
        metrics["held_out"] = (self._all_points_chi2.compute_residuals(prediction, shifts) ** 2).sum(1) - chi2
        metrics |= _convert_to_arrays({metric.name: metric.evaluate(model) for metric in summary_metrics})
        if self._a_g_point_counts.any():
            metrics["normalisation"] = np.average(self.chi2.compute_factors(shifts), 1, self._a_g_point_counts)
            metrics |= _convert_to_arrays({"momentum_fraction": self.quadrature.get_forward_limit(A_G.functional)})
        return metrics


def _is_one_sided(function: Callable) -> bool:
    """Return whether `function`, or the function of which it is a `partial`, is marked by `losses.one_sided`."""
    return any(hasattr(candidate, ONE_SIDED_ATTRIBUTE) for candidate in (function, getattr(function, "func", None)))


def _draw_penalty_noise(name: str, seeds: np.ndarray, residual_count: int) -> np.ndarray:
    """Return standard normal noise for the penalty `name`, as (members, residuals). It is 0 for the seed `NO_NOISE`."""
    noise = np.array([create_rng("penalty", name, seed).standard_normal(residual_count) for seed in seeds.tolist()])
    return noise * (seeds != NO_NOISE)[:, None]


def _compute_chi2_weights(datasets: Sequence[DataSet]) -> dict[str, np.ndarray]:
    """Return, by metric name, the weights that give the chi^2 per point of the data sets with the same observables."""
    names = np.array(list(map(_format_chi2_name, datasets)))
    point_counts = np.array(list(map(len, datasets)))
    return {name: (names == name) / point_counts[names == name].sum() for name in np.unique(names).tolist()}


def _format_chi2_name(dataset: DataSet) -> str:
    """Return the name of the metric to which `dataset` contributes, such as "chi2_F_A_20"."""
    symbols = dict.fromkeys(
        (observable if observable.is_squared else observable.to_absolute()).symbol for observable in dataset.observables
    )
    words = re.findall(r"\w+", " ".join(symbols))
    return "_".join(["chi2", *words])[:MAX_METRIC_NAME_LENGTH]


def _convert_to_arrays(tensors: dict[str, Tensor]) -> MetricArrays:
    return {name: values.cpu().double().numpy() for name, values in tensors.items()}
