"""Typed settings. Users write text; the schema, never YAML's guess, decides what it means."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from sdg.errors import UserError, unknown

T = TypeVar("T")
MAX_SIDE = 4096


def split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list | tuple) else [value]


def is_code(name: str) -> bool:
    """Whether a method or a backbone is in a user's file, as in `noisy.py:Noisy`."""
    return ":" in name


def usual_case(name: str) -> str:
    """The names of built-in things are in lower case, and may be written in any."""
    return name if is_code(name) else name.lower()


def _parse_size(value: Any) -> Any:
    if not isinstance(value, str | int):
        return value
    if not (match := re.fullmatch(r"\s*(\d+)\s*(?:[x×]\s*(\d+)\s*)?", str(value).lower())):
        raise ValueError("write it as PX or WIDTHxHEIGHT, such as 224 or 640x192")
    width, height = match.groups()
    return height or width, width


def format_size(size: tuple[int, int]) -> str:
    height, width = size
    return str(width) if height == width else f"{width}x{height}"


def as_written(value: Any) -> str:
    """A dumped value in the form that `--set` reads."""
    if isinstance(value, list):
        return ",".join(map(as_written, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)


Side = Annotated[int, Field(ge=8, le=MAX_SIDE)]
# Written as 224 or as WIDTHxHEIGHT, and held as (height, width) like a tensor's shape.
Size = Annotated[tuple[Side, Side], BeforeValidator(_parse_size), PlainSerializer(format_size)]
# Written as a YAML list or as a,b,c.
Several = Annotated[tuple[T, ...], BeforeValidator(split_commas)]
Name = Annotated[str, AfterValidator(usual_case)]
# `pretrained` in any letter case, or a file's path.
WeightsName = Annotated[str, AfterValidator(lambda name: "pretrained" if name.lower() == "pretrained" else name)]
Fraction = Annotated[float, Field(ge=0, le=1)]
_ADDED = object()
# A setting that is new since a release, and whose default does what that release did. At its default it is left out
# of recipes and model files, so finished runs keep their ids and still share a table's column with new ones.
Added = Annotated[T, _ADDED]


class Settings(BaseModel):
    """A frozen set of values. The docstring under a field is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_words(cls, value: Any, info: ValidationInfo) -> Any:
        """`none` and the names of choices may have any letter case."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        if not isinstance(value, str):
            return value
        if type(None) in get_args(annotation) and value.lower() in ("none", "null", "~", ""):
            return None
        return value.lower() if get_origin(annotation) is Literal else value

    @classmethod
    def parse(cls, values: Mapping[str, Any], *defaults: Mapping[str, Any]) -> Self:
        """Validate `values` over layers of defaults, of which later ones win and unknown keys are ignored."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        known = {key: value for layer in defaults for key, value in layer.items() if key in cls.model_fields}
        try:
            return cls.model_validate(known | dict(values))
        except ValidationError as error:
            raise UserError("\n".join(dict.fromkeys(map(_describe, error.errors())))) from None

    def dump(self) -> dict[str, Any]:
        fields = type(self).model_fields.items()
        omitted = {name for name, field in fields if _ADDED in field.metadata and getattr(self, name) == field.default}
        return self.model_dump(mode="json", exclude=omitted)


def _describe(problem: Any) -> str:
    reason = problem["msg"].removeprefix("Value error, ")
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if not name:
        return reason
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting '{name}'."
    if problem["type"] == "missing":
        return f"The setting '{name}' is required."
    if isinstance(problem["input"], dict):
        return f"In '{name}': {reason}."
    return f"The setting '{name}' cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."
