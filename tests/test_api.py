"""The public names have real types, and the reference says what their docstrings do."""

import inspect
import typing

import pytest

import heedful as hf
from docs import reference


def holds_any(hint, seen):
    if hint is typing.Any:
        return True
    if typing.is_typeddict(hint) and hint not in seen:
        seen.add(hint)
        return any(holds_any(part, seen) for part in typing.get_type_hints(hint).values())
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    return any(holds_any(part, seen) for part in parts)


def callables(thing):
    if not inspect.isclass(thing):
        return [thing]
    members = inspect.getmembers(thing, lambda m: inspect.isfunction(m) or isinstance(m, property))
    public = [getattr(m, "fget", m) for name, m in members if name[0] != "_"]
    return [thing, *public, *filter(inspect.isfunction, [thing.__init__])]


def test_the_search_for_any_looks_under_aliases_and_unions():
    class Options(typing.TypedDict):
        rows: list[dict[str, typing.Any]] | None

    assert holds_any(typing.Unpack[Options], set())
    assert not holds_any(list[int] | None, set())


@pytest.mark.parametrize("name", reference.PUBLIC)
def test_no_parameter_or_result_is_any(name):
    loose = [
        f"{each.__qualname__}: {parameter}"
        for each in callables(reference.PUBLIC[name])
        for parameter, hint in typing.get_type_hints(each).items()
        if holds_any(hint, set())
    ]
    assert loose == []


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text("utf-8") == reference.page()


def test_an_error_carries_its_field_row_and_value():
    with pytest.raises(hf.HeedfulError) as refusal:
        hf.read([("ann", "h1", 4), ("bob", "h1", "four")])
    assert (refusal.value.field, refusal.value.row, refusal.value.value) == ("rating", 1, "four")
