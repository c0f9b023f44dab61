"""The base class of a card's sections, and the conversion of validation errors to one-line messages."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gpdml.support.errors import CardError, suggest_name

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
PAPER_KEYS = ("model", "x_nodes", "t_nodes", "hyperparameters")
DIMENSION_TAGS = ("Range", "Choices")  # pydantic includes them in an error's location, but they are not keys.


class Section(BaseModel):
    """An immutable section of a card, which rejects unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, settings: Any) -> Any:
        if not isinstance(settings, dict) or cls.model_config.get("extra") == "allow":
            return settings
        known_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in settings:
            if key in known_keys or key in cls.model_fields:
                continue
            if key in PAPER_KEYS:
                raise ValueError(f"key '{key}' takes effect only with --recipe paper; remove it")
            raise ValueError(f"unknown key '{key}'; {suggest_name(key, known_keys)}")
        return settings


def validate_section[S: Section](section_class: type[S], settings: Any, source: Path | str) -> S:
    """Return `settings`, which were read from `source`, as an instance of `section_class`.

    Raises:
        CardError: With the file, the line, the key and the value of the first invalid setting.
    """
    try:
        return section_class.model_validate(settings)
    except ValidationError as error:
        details = error.errors()[0]
        value = details["input"]
        location = f"{source}, line {value.line}" if getattr(value, "line", 0) else str(source)
        key = ".".join(str(part) for part in details["loc"] if part not in DIMENSION_TAGS) or "top level"
        message = details["msg"].removeprefix("Value error, ")
        if isinstance(value, str | float):
            message += f" (got {value!r})"
        raise CardError(f"{location}: {key}: {message}") from None
