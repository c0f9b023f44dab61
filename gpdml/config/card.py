"""The run card: a hadron, its fitted components and their priors, the data selection and the search space."""

import math
import operator
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from gpdml.config.recipes import PAPER, TUNED, Recipe
from gpdml.config.search import BUILT_IN, MAX_STEPS, Choices, Hyperparameters, Range, SearchSpace
from gpdml.config.section import Positive, Section
from gpdml.support.errors import suggest_name

FORMAT = 3
# The columns of a PDF table. A valence column is |q - qbar|, and a sea column is the rest of q + qbar.
QUARKS = ("d", "u", "s", "c", "b")
SEA = tuple(f"{quark}_sea" for quark in QUARKS)
GLUON = "g"
DEFAULT_NETWORK = "gpdml.models:MLP"
THETA_LIMIT = 3.15  # radians; pi, rounded up
CHARGE_TOLERANCE = 5e-3  # for a value in `charges` that is written as a rounded decimal
MIN_HADRON_CHARGE = 1e-6  # A smaller absolute charge is a rounding error of zero.

Charge = Annotated[float, BeforeValidator(lambda text: float(Fraction(text)))]


def _check_code_reference(text: str) -> str:
    if not re.fullmatch(r".+:\w+", text):
        raise ValueError("write it as FILE.py:NAME or MODULE:NAME")
    return text


CodeReference = Annotated[str, AfterValidator(_check_code_reference)]


def get_valence_column(quark: str) -> str:
    """Return the PDF table's column for a valence quark or antiquark, such as `u` or `dbar`."""
    return f"{quark[0]}_v"


def get_quark_charge(quark: str) -> float:
    """Return the electric charge of a quark or antiquark, such as `u` or `dbar`, in units of e."""
    charge = 2 / 3 if quark[0] in "uc" else -1 / 3
    return -charge if quark.endswith("bar") else charge


class FunctionKey(NamedTuple):
    """One fitted function: the GPD H or E of one of a card's components."""

    gpd: str
    component: str

    def __str__(self) -> str:
        return self.component if self.gpd == "H" else f"{self.gpd} of {self.component}"

    @property
    def name(self) -> str:
        """Its name in metrics and in the keys of random streams, on which stored results depend."""
        return self.component if self.gpd == "H" else f"{self.gpd}_{self.component}"


class Gaussian(Section):
    """A normal distribution with the mean `centre` and the standard deviation `width`."""

    centre: float
    width: Positive


class Prior(Section):
    """The prior of one mixture. docs/method.md defines the parameters."""

    log_c: Gaussian
    log_sigma: Gaussian
    theta_range: tuple[float, float] = (0.0, math.pi / 2)
    theta_width: Positive = 0.5  # for the whole range, and in proportion for a part of it
    field_width: Positive = 0.55  # the size of the network's correction at lambda = 1

    @model_validator(mode="after")
    def _check_theta_range(self) -> Self:
        if not -THETA_LIMIT < self.theta_range[0] <= self.theta_range[1] < THETA_LIMIT:
            raise ValueError("theta_range must be [low, high] in radians, where 0 is factorised and 1.571 Regge-like")
        return self


class PriorOfE(Prior):
    """The prior of a valence quark's E, whose forward limit is kappa N q(x) x^delta (1 - x)^eta."""

    kappa: float
    delta: Gaussian
    eta: Gaussian


class Component(Prior):
    """The prior of a component's GPD H and, if it is fitted, of its GPD `E`."""

    E: PriorOfE | None = None


class DataSelection(Section):
    """The `data` section, which selects the default data sets from the workspace."""

    folders: tuple[str, ...] = ()  # directories under data/; by default the one with the card's name
    exclude: tuple[str, ...] = ()
    keep_superseded: bool = False
    # The closed range of each kinematic variable whose other points are dropped. Stored cards omit it if it is empty.
    cuts: dict[str, tuple[float, float]] = Field(default={}, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        for name, (low, high) in self.cuts.items():
            if low > high or (high <= 0 and low < 0):
                raise ValueError(f"cuts.{name} must be [low, high] and include values above 0, not [{low:g}, {high:g}]")
        return self


class Training(Section):
    """The `training` section. `steps` is the number of Adam steps."""

    steps: int = Field(default=60, ge=1, le=MAX_STEPS)


class Card(Section):
    """A validated run card. docs/cards.md describes each key."""

    recipe: ClassVar[Recipe] = TUNED

    name: str  # the stem of the card's file
    format: int | None = Field(default=None, ge=FORMAT, le=FORMAT)
    hadron: str = Field(pattern=r"^[a-z][a-z0-9_+-]*$")
    valence: dict[str, Annotated[int, Field(ge=1, le=9)]] = Field(min_length=1)
    stated_charges: dict[str, Charge] = Field(default={}, alias="charges", exclude=True)
    components: dict[str, Component] = Field(min_length=1)
    network: CodeReference = DEFAULT_NETWORK
    penalties: dict[Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")], CodeReference] = Field(default_factory=dict)
    pdfs: tuple[str, ...] = Field(min_length=1)
    data: DataSelection = DataSelection()
    training: Training = Training()
    folds: int = Field(default=5, ge=2, le=20)
    sampler: Literal["tpe", "random"] = "tpe"
    search: SearchSpace = SearchSpace.model_validate({})
    _is_searched: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _check_valence(self) -> Self:
        for quark in self.valence:
            if not re.fullmatch(f"[{''.join(QUARKS)}](bar)?", quark):
                raise ValueError(f"valence: '{quark}' is not a quark or an antiquark; write them as u or dbar")
        if len(self.valence_numbers) < len(self.valence):
            raise ValueError("valence: it lists a quark and its own antiquark, which have no net valence distribution")
        for quark, stated_charge in self.stated_charges.items():
            if abs(stated_charge - self.charges.get(quark, math.inf)) > CHARGE_TOLERANCE:
                raise ValueError(
                    f"charges: no valence quark {quark} has the charge {stated_charge:.3g}; remove that line"
                )
        if abs(self.charge) < MIN_HADRON_CHARGE:
            raise ValueError("valence: the charges sum to zero, so the form factor cannot be 1 at t = 0")
        return self

    @model_validator(mode="after")
    def _check_components(self) -> Self:
        known_names = ["valence", *(f"{quark}_v" for quark in self.valence), "sea", "gluon"]
        for component in self.components:
            if component not in known_names:
                raise ValueError(f"components: '{component}' is not one of {', '.join(known_names)}")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("components: `valence` includes every valence quark, so no quark can also have its own")
        components_with_e = {name for name, component in self.components.items() if component.E}
        if components_with_e and (components_with_e != {"u_v", "d_v"} or self.valence != {"u": 2, "d": 1}):
            raise ValueError("components: E is supported only for the proton, and must be set for both u_v and d_v")
        return self

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        """Reject an unknown key of `search`. The keys of user-defined code are checked before a study starts."""
        known_names = [*BUILT_IN, "activation"]
        has_user_code = self.network != DEFAULT_NETWORK or bool(self.penalties)
        for key in self.search.dimensions:
            if key not in known_names and not has_user_code:
                raise ValueError(f"search: unknown key '{key}'; {suggest_name(key, known_names)}")
        if self.recipe.samples_posterior and 0 in self.search.dimensions["lambda"].extremes:
            raise ValueError("search.lambda: it is the strength of the network's prior, and must be above 0")
        return self

    @property
    def is_searched(self) -> bool:
        """Whether a study samples the ranges of `search`. It is not stored with the card."""
        return self._is_searched

    def copy_for_study(self) -> Self:
        """Return a copy of the card with `is_searched` set."""
        card = self.model_copy()
        card._is_searched = True
        return card

    @property
    def charges(self) -> dict[str, float]:
        """The electric charge of each valence quark, in units of e."""
        return {quark: get_quark_charge(quark) for quark in self.valence}

    @property
    def charge(self) -> float:
        """The hadron's electric charge, in units of e."""
        return sum(self.charges[quark] * count for quark, count in self.valence.items())

    @property
    def is_baryon(self) -> bool:
        """Whether the number of valence quarks is odd."""
        return sum(self.valence.values()) % 2 == 1

    @property
    def has_e(self) -> bool:
        """Whether the GPD E is fitted."""
        return any(component.E for component in self.components.values())

    @property
    def functions(self) -> dict[FunctionKey, Prior]:
        """The prior of each fitted function: every component's H, and then every E."""
        functions: dict[FunctionKey, Prior] = {FunctionKey("H", name): prior for name, prior in self.components.items()}
        return functions | {FunctionKey("E", name): prior.E for name, prior in self.components.items() if prior.E}

    @property
    def code_references(self) -> list[str]:
        """The references of `network` and of each of `penalties`."""
        return [self.network, *self.penalties.values()]

    @property
    def built_in_penalties(self) -> dict[str, str]:
        """The code references of the penalties that the model always has, by name."""
        return {"positivity": "gpdml.losses:positivity"} if self.has_e else {}

    @property
    def all_penalties(self) -> dict[str, str]:
        """The code references of `built_in_penalties` and then of `penalties`, by name."""
        return self.built_in_penalties | self.penalties

    @property
    def valence_numbers(self) -> dict[str, int]:
        """The integral over x of each valence column."""
        return {get_valence_column(quark): count for quark, count in self.valence.items()}

    def get_component_columns(self, component: str) -> tuple[str, ...]:
        """Return the columns of the PDF table that share the t dependence of `component`."""
        columns_by_component = {"valence": tuple(self.valence_numbers), "sea": SEA, "gluon": (GLUON,)}
        return columns_by_component.get(component, (get_valence_column(component),))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the PDF table that are fitted."""
        return tuple(column for component in self.components for column in self.get_component_columns(component))

    @property
    def hadron_columns(self) -> tuple[str, ...]:
        """All of the hadron's columns, whether or not they are fitted."""
        return (*self.valence_numbers, *SEA, GLUON)

    def is_non_singlet(self, columns: Iterable[str]) -> bool:
        """Return whether all `columns` are valence columns, which evolve without the sea and the gluon."""
        return set(columns) <= self.valence_numbers.keys()

    @property
    def data_directories(self) -> tuple[str, ...]:
        """The names of the directories under data/ that have the default data sets."""
        return self.data.folders or (self.name,)

    def get_default_values(self) -> dict[str, Any]:
        """Return the hyperparameters that a fit takes from the card if its trial does not set them."""
        if "steps" not in self.search.dimensions:
            return {}
        steps = self.search.dimensions["steps"].find_nearest(self.training.steps)
        return {} if steps == self.training.steps else {"steps": steps}

    def get_fit_constraints(self) -> dict[str, Range | Choices]:
        """Return the values that a fit may use, by hyperparameter."""
        if "steps" in self.training.model_fields_set:
            return {"steps": Choices(choices=[self.training.steps])} | self.search.dimensions
        return self.search.dimensions

    def get_step_count(self, point: Hyperparameters) -> int:
        """Return the number of Adam steps: `steps` of `point`, or else `training.steps`."""
        return point.extras.get("steps", self.training.steps)

    def dump_settings(self, *excluded_keys: str) -> dict[str, Any]:
        """Return the card as JSON-compatible data, without the top-level `excluded_keys`."""
        return self.model_dump(mode="json", exclude=set(excluded_keys))


class PaperStart(Section):
    """The `model` section of the paper's recipe, with the initial value of the slope c."""

    start_c: Positive  # GeV^-2


class PaperTraining(Training):
    """The `training` section of the paper's recipe, which also has the node counts of its grid in x and t."""

    x_nodes: int = Field(ge=3, le=64)
    t_nodes: int = Field(ge=4, le=64)


class PaperCard(Card):
    """A card that is merged with its section of studies/paper.yaml."""

    recipe = PAPER

    model: PaperStart
    training: PaperTraining
    hyperparameters: Hyperparameters

    @property
    def built_in_penalties(self) -> dict[str, str]:
        """The code references of the paper's penalties, by name."""
        names = ["regulariser"] if "gluon" in self.components else ["regulariser", "forward_limit"]
        return {name: f"gpdml.losses:{name}" for name in names}

    def get_default_values(self) -> dict[str, Any]:
        """Return the paper's `hyperparameters`."""
        return self.hyperparameters.model_dump()

    def get_fit_constraints(self) -> dict[str, Range | Choices]:
        """Return the dimensions of `search`, except for those that `hyperparameters` and `training.steps` set."""
        separate_names = (*BUILT_IN, *self.hyperparameters.extras)
        return {name: dimension for name, dimension in self.search.dimensions.items() if name not in separate_names}


CARD_CLASSES: dict[str, type[Card]] = {card_class.recipe.name: card_class for card_class in (Card, PaperCard)}
