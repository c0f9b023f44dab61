"""The models of the dependence on t. Trainable models need PyTorch; tabulated models need only NumPy."""

from typing import TYPE_CHECKING, Any

from gpdml.physics.pdf import Pdf

if TYPE_CHECKING:
    from gpdml.models.gpd import GPD
    from gpdml.models.network import MLP

__all__ = ["GPD", "MLP", "Pdf"]


def __getattr__(name: str) -> Any:
    if name not in ("GPD", "MLP"):
        raise AttributeError(f"module 'gpdml.models' has no attribute {name!r}")
    from gpdml.models.gpd import GPD  # Imported lazily, as PyTorch takes a second and a saved fit does not use it.
    from gpdml.models.network import MLP

    globals().update(GPD=GPD, MLP=MLP)
    return globals()[name]
