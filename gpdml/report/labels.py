"""The plain text of titles, axis labels and legend labels."""

from gpdml.physics.observables import Observable
from gpdml.results.fit import Fit

PDF_DISPLAY_NAMES = {"jam21": "JAM21", "xfitter": "xFitter", "grs": "GRS"}
DISPLAY_SYMBOLS = {"F": "F(t)", "F2": "|F(t)|²", "H": "H(x, t)", "E": "E(x, t)"}
PDF_RATIO_LABEL = "H(x, t) / PDF"  # In the paper's ansatz, H(x, 0) equals the PDF only approximately.


def format_pdf_name(fit: Fit) -> str:
    """Return the name of the PDF set of `fit` as its authors spell it."""
    return PDF_DISPLAY_NAMES.get(fit.inputs.pdf.name, fit.inputs.pdf.name)


def format_pdf_label(fit: Fit) -> str:
    """Return the label of the PDF set of `fit`, with the name from `format_pdf_name`."""
    return fit.inputs.pdf.label.replace(fit.inputs.pdf.name, f"{format_pdf_name(fit)} PDF", 1)


def format_legend_label(directory_name: str, fit: Fit) -> str:
    """Return the recipe, the PDF set and the limitations of `fit`, after `directory_name` if it is custom."""
    label = f"{fit.recipe.legend_label} with {format_pdf_label(fit)}"
    if not fit.recipe.samples_posterior:
        label += ", PDF's error alone"
    if fit.inputs.has_stand_in:
        label += ", stand-in"
    if fit.is_rescaled:
        label += ", rescaled"
    return label if directory_name == fit.name else f"{directory_name}: {label}"


def mark_stand_in(label: str, fit: Fit) -> str:
    """Return `label`, with a suffix if `fit` depends on a stand-in."""
    return f"{label}, stand-in" if fit.inputs.has_stand_in else label


def describe_flavour(flavour: str) -> str:
    """Return `flavour` in words, such as "valence u quarks" for "u_v"."""
    if flavour.endswith("_v"):
        partons = "antiquarks" if "bar" in flavour else "quarks"
        return f"valence {flavour[0]} {partons}"
    return f"{flavour} quarks" if flavour in ("valence", "sea") else flavour


def format_title(flavour: str, *details: str) -> str:
    """Return a panel title that lists `flavour`, `details` and the scale."""
    return ", ".join([describe_flavour(flavour), *details, "μ = 2 GeV"])


def format_symbol(observable: Observable) -> str:
    """Return the symbol of `observable` with Greek letters and its arguments, such as "A_20(t)"."""
    greek_symbol = observable.symbol.replace("mu_", "μ_").replace("sigma_", "σ_")
    symbol = DISPLAY_SYMBOLS.get(observable.symbol, greek_symbol)
    is_absolute_moment = symbol[0] in "AB" and not observable.functional.relative
    return f"{symbol}(t)" if is_absolute_moment else symbol
