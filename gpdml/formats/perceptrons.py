"""The SiLU networks of releases 0.1 and 0.2, whose weights are one row for each member."""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from gpdml.support.rows import compute_spans, split_into_chunks

MAX_POINTS_PER_CHUNK = 200


def _list_parameter_shapes(input_count: int, width: int, depth: int) -> list[tuple[int, int]]:
    """Return the shapes within a row of weights: for each layer, its matrix (outputs, inputs) and then its bias."""
    shapes = []
    for fan_in, fan_out in pairwise([input_count, *[width] * depth, 1]):
        shapes += [(fan_out, fan_in), (fan_out, 1)]
    return shapes


def count_weights(input_count: int, width: int, depth: int) -> int:
    """Return the number of weights and biases of one member's network."""
    return sum(rows * columns for rows, columns in _list_parameter_shapes(input_count, width, depth))


class Perceptrons:
    """One multilayer perceptron with a single output for each member, in NumPy.

    Args:
        weights: The flattened parameters, as (members, `count_weights`).
        input_count: The number of inputs for each point.
        width: The number of units in each hidden layer.
        depth: The number of hidden layers.
    """

    def __init__(self, weights: np.ndarray, input_count: int, width: int, depth: int) -> None:
        shapes = _list_parameter_shapes(input_count, width, depth)
        spans = compute_spans([rows * columns for rows, columns in shapes])
        parameters = [
            weights[:, span].reshape(-1, *shape).astype(float) for span, shape in zip(spans, shapes, strict=True)
        ]
        self._layers = list(zip(parameters[::2], parameters[1::2], strict=True))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the output (members, points) at `points` (points, inputs)."""
        outputs = []
        for chunk in split_into_chunks(len(points), MAX_POINTS_PER_CHUNK):
            activations = points[chunk].T
            for matrix, bias in self._layers:
                output = matrix @ activations + bias
                activations = output * expit(output)
            outputs.append(output[:, 0])
        return np.concatenate(outputs, axis=1)
