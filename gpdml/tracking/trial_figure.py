"""The figure that the MLflow UI shows for a trial."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from gpdml.data.problem import Problem
from gpdml.physics.observables import compute_roots, create_observable
from gpdml.studies.trials import TrialResult

X_GRID = np.concatenate([np.geomspace(1e-3, 0.04, 12), np.linspace(0.05, 1, 39)])
MINUS_T_SLICES = (0.0, 0.1, 0.5, 1.0, 2.0)  # GeV^2
MIN_MINUS_T = 0.01  # GeV^2, the start of the form factor's logarithmic axis
MINUS_T_COUNT = 24
PANEL_SIZE_INCHES = 3.4


class TrialFigure:
    """A figure of each component's momentum density and of the form factor.

    The axes and the data, which take most of the time, are drawn once for all trials of `problem`.
    """

    def __init__(self, problem: Problem) -> None:
        self._form_factor = problem.form_factor
        self._gpds = {component: create_observable(component, None) for component in problem.card.components}
        max_minus_t = max(problem.minus_t.max(), 1)
        self._minus_t = np.union1d(np.geomspace(MIN_MINUS_T, max_minus_t, MINUS_T_COUNT), MINUS_T_SLICES)

        panel_count = len(self._gpds) + 1
        figure = Figure((PANEL_SIZE_INCHES * panel_count, PANEL_SIZE_INCHES), dpi=90, layout="constrained")
        self._canvas = FigureCanvasAgg(figure)
        *gpd_panels, form_factor_panel = figure.subplots(1, panel_count)
        figure.suptitle(problem.label, parse_math=False)

        self._gpd_lines = {}
        for axes, component in zip(gpd_panels, self._gpds, strict=True):
            self._gpd_lines[component] = self._prepare_gpd_panel(axes, problem, component)
        figure.legend(handles=gpd_panels[-1].get_lines(), title="|t| (GeV²)", loc="outside left center", frameon=False)
        self._draw_form_factor_data(form_factor_panel, problem)
        self._form_factor_line = self._prepare_form_factor_panel(form_factor_panel)

        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)

    def render(self, result: TrialResult) -> tuple[dict[str, np.ndarray], bytes]:
        """Evaluate and draw the model of a complete trial.

        Args:
            result: The trial, which must have a model.

        Returns:
            The arrays by name, and the figure as PNG. The arrays are `x`, `minus_t` (GeV^2), `H` of the first
            component and `H_NAME` of each further component, both with the shape (x, minus_t).
        """
        model = result.model
        assert model is not None
        minus_t = self._minus_t
        arrays = {"x": X_GRID, "minus_t": minus_t}
        self._canvas.restore_region(self._background)
        for component, gpd in self._gpds.items():
            gpd_values = model.predict(gpd, minus_t, x=X_GRID)[0]
            arrays[f"H_{component}" if "H" in arrays else "H"] = gpd_values
            slices = gpd_values.T[minus_t.searchsorted(MINUS_T_SLICES)]
            for line, slice_values in zip(self._gpd_lines[component], slices, strict=True):
                line.set_ydata(_to_momentum_density(component, slice_values))
                self._canvas.figure.draw_artist(line)
        factor = 1 if self._form_factor.functional.is_normalised else result.values.get("normalisation", 1)
        form_factor_values = factor * model.predict_curve(self._form_factor, minus_t[1:])[0]
        self._form_factor_line.set_data(minus_t[1:], form_factor_values)
        self._canvas.figure.draw_artist(self._form_factor_line)
        return arrays, self._encode_png()

    def _prepare_gpd_panel(self, axes: Axes, problem: Problem, component: str) -> list[Line2D]:
        """Label `axes`, and return its lines, one for each of `MINUS_T_SLICES`. The PDF sets the limits."""
        forward_limit = self._gpds[component].functional.compute_forward_limit(problem.central_pdf, {"x": X_GRID})[0]
        density = _to_momentum_density(component, forward_limit)
        lines = [axes.plot(X_GRID, density, label=f"{minus_t:g}", animated=True)[0] for minus_t in MINUS_T_SLICES]
        y_label = "H(x, t), which is x g at t = 0" if component == "gluon" else "x H(x, t)"
        axes.set(title=component, xlabel="x", ylabel=y_label, xlim=(0, 1), ylim=0)
        return lines

    def _draw_form_factor_data(self, axes: Axes, problem: Problem) -> None:
        for dataset in problem.datasets:
            for (observable, _), indices in dataset.series.items():
                if observable.to_relative() != self._form_factor.to_relative() or observable.functional.relative:
                    continue
                values = dataset.value[indices]
                errors = dataset.error[indices]
                if observable.is_squared:
                    values, errors = compute_roots(values, errors)
                axes.errorbar(dataset.minus_t[indices], values, errors, fmt=".", color="0.55", linewidth=0.7)

    def _prepare_form_factor_panel(self, axes: Axes) -> Line2D:
        """Label `axes`, and return its line, which is still empty."""
        [line] = axes.plot([], [], "C3", animated=True)
        y_label = f"{self._form_factor.symbol}(t)"
        if not self._form_factor.functional.is_normalised:
            y_label += ", with its factor"
        minus_t_limits = (MIN_MINUS_T, 1.2 * self._minus_t[-1])
        axes.set(xlabel="|t| (GeV²)", ylabel=y_label, xscale="log", xlim=minus_t_limits, ylim=(0, 1.05))
        axes.xaxis.set_major_formatter("{x:g}")  # A power of ten would need the slow mathtext parser.
        return line

    def _encode_png(self) -> bytes:
        image = Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB")
        palette_image = image.convert("P", dither=Image.Dither.NONE)  # A fixed palette is encoded four times as fast.
        buffer = io.BytesIO()
        palette_image.save(buffer, "png", compress_level=1)
        return buffer.getvalue()


def _to_momentum_density(component: str, gpd_values: np.ndarray) -> np.ndarray:
    """Return H on `X_GRID` as a momentum density: x H for a quark, and H itself for the gluon."""
    return gpd_values if component == "gluon" else X_GRID * gpd_values
