"""The types that several requests share. A collection's length is checked before its entries."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
)

from heedful.data.events.kinds import MAX_NAME
from heedful.data.tables.limits import MAX_ATTRIBUTES
from heedful.data.vocabulary import MAX_ID_LENGTH, id_text
from heedful.errors import HeedfulError
from heedful.service.limits import MAX_NUMBER, MAX_TAGS, MAX_TEXT_LENGTH, MAX_VECTOR

_FIRST_YEAR = 1975


class Strict(BaseModel):
    """A misspelled field is refused, not passed over."""

    model_config = ConfigDict(extra="forbid")


def at_most(count: int) -> tuple[Any, ...]:
    """For a list, which is left at its first fault."""
    return Field(max_length=count, fail_fast=True), counted_first(count)


def counted_first(count: int) -> BeforeValidator:
    """pydantic would check a length only after the entries."""

    def check(value: Any) -> Any:
        if isinstance(value, list | dict) and len(value) > count:
            raise ValueError(f"it may have at most {count} entries, not {len(value)}")
        return value

    return BeforeValidator(check)


def _id(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("an id is text or a whole number")
    try:
        text = id_text(value)
    except HeedfulError as error:
        raise ValueError(str(error)) from None
    if not text:
        raise ValueError("an id cannot be empty")
    return text


def _value(value: Any) -> Any:
    parts, kinds = (value, {*map(type, value)}) if isinstance(value, list) else ([value], set())
    if isinstance(value, dict) or not (kinds <= {str} or kinds <= {int, float}):
        raise ValueError("give a number, a text, true, false, null, or a list of texts or numbers")
    if len(parts) > (MAX_TAGS if str in kinds else MAX_VECTOR):
        raise ValueError(f"a list holds at most {MAX_TAGS} texts or {MAX_VECTOR} numbers")
    if parts and isinstance(parts[0], str):
        if sum(map(len, parts)) > MAX_TEXT_LENGTH:
            raise ValueError(f"a text has at most {MAX_TEXT_LENGTH:,} characters")
    elif value is not None and not all(abs(part) <= MAX_NUMBER for part in parts):
        raise ValueError(f"a number must be finite, and within {MAX_NUMBER:g} of 0")
    return value


def _shown(value: Any) -> str | dict[str, Any]:
    if not isinstance(value, dict):
        return _id(value)
    if "item" not in value or len(value) > MAX_ATTRIBUTES:
        raise ValueError(f'a record needs an "item", and holds at most {MAX_ATTRIBUTES} keys')
    return {key: _id(cell) if key == "item" else _value(cell) for key, cell in value.items()}


def _rating(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return None if value == "" or value != value else value


def _plausible(time: datetime) -> datetime:
    if time.year < _FIRST_YEAR:
        raise ValueError(f"the time is before {_FIRST_YEAR}")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


_ID = {
    "anyOf": [{"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}, {"type": "integer"}]
}
_VALUE = {
    "anyOf": [
        {"type": ["number", "string", "boolean", "null"]},
        {"type": "array", "items": {"type": "string"}, "maxItems": MAX_TAGS},
        {"type": "array", "items": {"type": "number"}, "maxItems": MAX_VECTOR},
    ]
}
_RECORD = {
    "type": "object",
    "properties": {"item": _ID},
    "required": ["item"],
    "additionalProperties": _VALUE,
    "description": "An item, with attributes as they were shown, such as today's price.",
}

Id = Annotated[str, PlainValidator(_id), WithJsonSchema(_ID)]
Value = Annotated[Any, PlainValidator(_value), WithJsonSchema(_VALUE)]
Shown = Annotated[Any, PlainValidator(_shown), WithJsonSchema({"anyOf": [_ID, _RECORD]})]
Rating = Annotated[
    Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)] | None, BeforeValidator(_rating)
]
Kind = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_NAME),
    Field(description="The site's own word for what was done: view, cart, purchase, like."),
]
Time = Annotated[datetime, AfterValidator(_plausible)]
Place = Annotated[
    tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]],
    Field(description="A latitude and a longitude, which give each item a `distance` in km."),
]
OneOrMany = (
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [] if value is None else [value]
    ),
    WithJsonSchema({"anyOf": [_ID, {"type": "array", "items": _ID}, {"type": "null"}]}),
)
"""For a list of ids that may be given as one id, or as null for none."""


def example_id(text: str) -> WithJsonSchema:
    """For an `Id` in a query, whose own schema would replace a field's examples."""
    return WithJsonSchema(_ID | {"examples": [text]})


def shown_id(entry: str | dict[str, Any]) -> str:
    return entry if isinstance(entry, str) else entry["item"]
