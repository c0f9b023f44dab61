"""Formatting of a value to the precision of its error."""

import math
from typing import NamedTuple, Self

MAX_SYMMETRIC_RATIO = 1.5  # Sampling noise alone keeps the ratio of the two errors of 200 members below this.
MIN_ERROR = 1e-9  # A value with a smaller error is formatted as exact.
TWO_DIGIT_LIMIT = 3.55  # An error whose mantissa is below this has two significant digits.


class Estimate(NamedTuple):
    """A value with its errors.

    Attributes:
        value: The central value.
        plus: The upper error.
        minus: The lower error, as a positive number, or None if it equals `plus`.
    """

    value: float
    plus: float
    minus: float | None = None

    @classmethod
    def from_interval(cls, lower: float, central: float, upper: float) -> Self:
        """Return the estimate `central`, with errors that extend to `lower` and `upper`."""
        return cls(float(central), float(upper - central), float(central - lower))

    @property
    def errors(self) -> tuple[float, float]:
        """The upper and the lower error."""
        return self.plus, self.plus if self.minus is None else self.minus

    def __str__(self) -> str:
        """Round as the Particle Data Group does: an error has two digits up to 35, and one above."""
        smaller_error, larger_error = sorted(self.errors)
        if not MIN_ERROR < larger_error < math.inf:
            return f"{self.value:.4g}".replace("-", "−")
        is_asymmetric = larger_error > MAX_SYMMETRIC_RATIO * smaller_error
        error = max(smaller_error, larger_error / 3) if is_asymmetric else (smaller_error + larger_error) / 2
        decimal_count = max(0, -math.floor(math.log10(error / TWO_DIGIT_LIMIT)))
        if is_asymmetric:
            error_text = f"+{self.plus:.{decimal_count}f} −{self.minus:.{decimal_count}f}"
        else:
            error_text = f"± {error:.{decimal_count}f}"
        return f"{self.value:z.{decimal_count}f} {error_text}".replace("-", "−")
