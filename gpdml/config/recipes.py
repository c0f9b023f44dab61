"""The two recipes, and every way in which they differ outside their models.

Code asks a recipe for the property that it needs, and never for which recipe it is. The classes that implement a recipe
are in tables by its name: `TRAINABLE_MODELS`, `TABULATED_MODELS` and `REFINERS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Recipe:
    """A model together with the way in which it is trained and its errors are estimated.

    Attributes:
        name: The value of `--recipe`.
        name_prefix: The prefix of the names of its fits and studies.
        command_option: The command-line option that selects it, with a leading space, or an empty string.
        overlay_file: The file of settings that are merged into a card, or None.
        ignored_config_keys: The keys that have no effect in a "study" and in a "fit", and so are rejected in a config.
        fixed_member_count: The number of members of every fit, or None if the user chooses it.
        samples_posterior: Whether members draw pseudo-data, a PDF and anchors, so that a band is a posterior interval.
            Otherwise they fit the central PDF and its +-1 sigma, and a band is their envelope.
        converges: Whether a solver takes each member to the minimum of its loss. Otherwise the result depends on the
            number of Adam's steps, so that trials can be pruned and a promoted trial keeps its steps.
        normalises_pdf: Whether valence PDFs are rescaled to their numbers. Otherwise a penalty holds F(0) near 1.
        fits_systematics: Whether covariances, normalisation errors and a table's conditions enter the chi^2.
        checks_exclusions: Whether `data.exclude` must name sets that the workspace has.
        legend_label: How a legend names one of its fits.
        comparison_label: The heading of its results beside published values.
        band_caveats: The caveats that hold for all of its bands.
    """

    name: str
    name_prefix: str
    command_option: str
    overlay_file: str | None
    ignored_config_keys: Mapping[str, tuple[str, ...]]
    fixed_member_count: int | None
    samples_posterior: bool
    converges: bool
    normalises_pdf: bool
    fits_systematics: bool
    checks_exclusions: bool
    legend_label: str
    comparison_label: str
    band_caveats: tuple[str, ...]

    def __str__(self) -> str:
        return self.name

    def format_fit_name(self, card_name: str, pdf_name: str) -> str:
        """Return the name under which a fit, a study and its promoted trials are stored."""
        return f"{self.name_prefix}{card_name}-{pdf_name}"


TUNED = Recipe(
    name="tuned",
    name_prefix="",
    command_option="",
    overlay_file=None,
    ignored_config_keys={"study": (), "fit": ("folds", "sampler")},
    fixed_member_count=None,
    samples_posterior=True,
    converges=True,
    normalises_pdf=True,
    fits_systematics=True,
    checks_exclusions=True,
    legend_label="fit",
    comparison_label="gpdml",
    band_caveats=(),
)
PAPER = Recipe(
    name="paper",
    name_prefix="paper-",
    command_option=" --recipe paper",
    overlay_file="studies/paper.yaml",
    ignored_config_keys={"study": ("hyperparameters",), "fit": ("folds", "sampler", "components")},
    fixed_member_count=3,
    samples_posterior=False,
    converges=False,
    normalises_pdf=False,
    fits_systematics=False,
    checks_exclusions=False,
    legend_label="paper's recipe",
    comparison_label="gpdml with the paper's recipe (errors from the PDF alone)",
    band_caveats=(
        "The errors of the paper's recipe are the PDF's alone, and hold none of the data or of the training.",
    ),
)
RECIPES = {recipe.name: recipe for recipe in (TUNED, PAPER)}
