"""The numbers that every trial, fit and report gives for a card: its radii, angular momenta and slopes."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller

from gpdml.config.card import Card
from gpdml.models.model import Model
from gpdml.physics.flavours import CHARGE
from gpdml.physics.nucleon import NEUTRAL_FORM_FACTORS
from gpdml.physics.observables import Observable, list_form_factors
from gpdml.support.arrays import Array

UNIT_SUFFIXES = {"fm": "_fm", "fm²": "_fm2"}
SACHS_RADII = {
    "G_E^p": ("charge_radius", "the proton's charge radius"),
    "G_M^p": ("magnetic_radius", "the proton's magnetic radius"),
    "G_E^n": ("neutron_charge_radius", "the neutron's charge radius"),
    "G_M^n": ("neutron_magnetic_radius", "the neutron's magnetic radius"),
}
SLOPE_STEMS = {"valence": "c", "gluon": "c_g"}


@dataclass(frozen=True)
class SummaryMetric:
    """A number that every fit and study reports.

    Attributes:
        stem: Its name without the unit.
        title: Its name in text.
        unit: Its unit in text.
        evaluate: Returns each member's value, for a model in training or a saved one.
        observable: The form factor whose data constrain it, if there is one.
    """

    stem: str
    title: str
    unit: str
    evaluate: Callable[[Model], Array]
    observable: Observable | None = None

    @property
    def name(self) -> str:
        """Its key in summaries and in MLflow. Stored fits and studies depend on it."""
        return self.stem + UNIT_SUFFIXES.get(self.unit, "")

    @property
    def error_name(self) -> str:
        """The key of its error."""
        return f"{self.stem}_error{UNIT_SUFFIXES.get(self.unit, '')}"


def list_summary_metrics(card: Card) -> list[SummaryMetric]:
    """Return all the summary metrics of `card`, with the main radius first."""
    return [*list_radius_metrics(card), *list_spin_metrics(card), *list_slope_metrics(card)]


def list_radius_metrics(card: Card) -> list[SummaryMetric]:
    """Return the radius of each main form factor. The neutron's charge has a negative r^2, which is given instead."""
    metrics = []
    for form_factor in list_form_factors(card):
        metric = create_radius_metric(card, form_factor)
        if form_factor.symbol in NEUTRAL_FORM_FACTORS:
            title = metric.title.replace("charge", "squared charge")
            evaluate = methodcaller("compute_radius_squared", form_factor)
            metric = SummaryMetric(f"{metric.stem}_squared", title, "fm²", evaluate, form_factor)
        metrics.append(metric)
    return metrics


def create_radius_metric(card: Card, form_factor: Observable) -> SummaryMetric:
    """Return the radius of `form_factor`. That of a baryon's F is the Dirac radius, and not the charge radius."""
    qualifier = "Dirac" if form_factor.flavour == CHARGE and card.is_baryon else form_factor.flavour
    title = f"the {qualifier} radius" if form_factor.kind == "H" else f"the radius of {form_factor}"
    stem, title = SACHS_RADII.get(form_factor.symbol, (f"{qualifier.lower()}_radius", title))
    return SummaryMetric(stem, title, "fm", methodcaller("compute_radius", form_factor), form_factor)


def list_spin_metrics(card: Card) -> list[SummaryMetric]:
    """Return Ji's angular momentum of each valence quark that has an E."""
    quarks = [function.component for function in card.functions if function.gpd == "E"]
    return [
        SummaryMetric(f"spin_{quark}", f"J of {quark}", "", methodcaller("compute_spin", quark)) for quark in quarks
    ]


def list_slope_metrics(card: Card) -> list[SummaryMetric]:
    """Return c, the typical slope in |t|, of each fitted function."""
    metrics = []
    for function in card.functions:
        stem = SLOPE_STEMS.get(function.name, f"c_{function.name}")
        title = "c" if len(card.functions) == 1 else f"c of {function}"
        metrics.append(SummaryMetric(stem, title, "GeV⁻²", methodcaller("get_regge_slope", function)))
    return metrics
