"""The types that several requests share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from heedful.data.tables.limits import MAX_ATTRIBUTES
from heedful.data.vocabulary import MAX_ID_LENGTH, id_text
from heedful.errors import HeedfulError
from heedful.service.limits import MAX_NUMBER


class Strict(BaseModel):
    """A misspelled field is refused, not passed over."""

    model_config = ConfigDict(extra="forbid")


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
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return value
    if isinstance(value, list | dict):
        raise ValueError("give a number, a text, true, false, null or a list of texts")
    if isinstance(value, int | float) and not abs(value) <= MAX_NUMBER:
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


_ID = {
    "anyOf": [{"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}, {"type": "integer"}]
}
_VALUE = {
    "anyOf": [
        {"type": ["number", "string", "boolean", "null"]},
        {"type": "array", "items": {"type": "string"}},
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
Rating = Annotated[Annotated[float, Field(ge=0, le=MAX_NUMBER)] | None, BeforeValidator(_rating)]
Chosen = Annotated[
    list[Id],
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [] if value is None else [value]
    ),
    WithJsonSchema({"anyOf": [_ID, {"type": "array", "items": _ID}, {"type": "null"}]}),
    Field(description="The item or items picked from `shown`, or null for none."),
]


def shown_id(entry: str | dict[str, Any]) -> str:
    return entry if isinstance(entry, str) else entry["item"]
