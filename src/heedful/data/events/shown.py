"""Lists that were shown, from the forms in which callers pass them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from heedful.data.events.batch import Shown
from heedful.data.events.choices import Choices
from heedful.data.ids import id_list, is_many
from heedful.data.place import check_point
from heedful.data.tables.schemas import plain
from heedful.data.vocabulary import MAX_ID_LENGTH, id_text
from heedful.errors import HeedfulError, concerning

MAX_SHOWN = 1000

Entries = tuple[tuple[str, ...], dict[str, Mapping[str, object]]]
"""A list's item ids in its order, and the records of those that came with attributes."""

_LIST_COLUMNS = {"rank", "item", "score", "basis"}


def shown_of(
    user: object, shown: object, chosen: object, list_id: object = None, near: object = None
) -> Shown:
    """Check a list, and what was chosen from it: an id, several, or None."""
    with concerning("user"):
        if not (text := id_text(user)):
            raise HeedfulError("an id cannot be empty")
    items, values = entries_of(shown, "shown")
    check_choosable(items, "shown")
    picks = (chosen,) if type(chosen) is str else () if chosen is None else chosen
    picks = tuple(dict.fromkeys(entries_of(picks, "chosen")[0]))
    if strays := set(picks).difference(items):
        stray = next(item for item in picks if item in strays)
        problem = f'item "{stray}" was chosen, but is not among the items shown'
        raise HeedfulError(problem, field="chosen", value=stray)
    with concerning("list", "list"):
        name = None if list_id is None else id_text(list_id)
    return Shown(text, items, picks, values, name, None if near is None else check_point(near))


def entries_of(shown: object, field: str) -> Entries:
    """From a list of ids, a list of records or a frame."""
    if isinstance(shown, list | tuple) and _are_plain(shown):
        return tuple(shown), {}
    with concerning(field, field):
        entries = shown if type(shown) in (list, tuple) else _entries(shown)
        items, values = [], {}
        for entry in entries:  # type: ignore[attr-defined]
            if type(entry) is not str and isinstance(entry, Mapping):
                items.append(id_text(_id_of(entry)))
                values[items[-1]] = entry
            else:
                items.append(id_text(entry))
    return tuple(items), values


def check_choosable(items: tuple[str, ...], field: str) -> None:
    """Refuse a list that one person could not choose from."""
    if len(items) > MAX_SHOWN:
        raise too_long(field, len(items))
    if len(set(items)) < len(items):
        twice = next(item for item in items if items.count(item) > 1)
        raise HeedfulError(
            f'item "{twice}" is listed twice', field=field, value=twice, source=field
        )


def too_long(field: str, length: int) -> HeedfulError:
    problem = (
        f"a list of {length:,} items is over the limit of {MAX_SHOWN:,}; "
        "give only the items that the person saw"
    )
    return HeedfulError(problem, field=field, value=length, source=field)


def lists_of(choices: Choices) -> Iterator[Shown]:
    """A table's lists, in time order."""
    texts, rows, bounds = choices.items.texts, choices.item.tolist(), choices.indptr.tolist()
    picked, columns = choices.chosen.tolist(), choices.attributes.values()
    for number, user in enumerate(choices.user.tolist()):
        span = range(bounds[number], bounds[number + 1])
        if len(span) > MAX_SHOWN:
            raise too_long(choices.label, len(span))
        values = {
            texts[rows[at]]: {c.name: c.value(at) for c in columns if not math.isnan(c.values[at])}
            for at in (span if columns else ())
        }
        yield Shown(
            choices.users.texts[user],
            tuple(texts[rows[at]] for at in span),
            tuple(texts[rows[at]] for at in span if picked[at]),
            values,
            None if choices.names is None else choices.names[number],
            time=None if choices.times is None else int(choices.times[number]),
        )


def _are_plain(ids: Sequence[Any]) -> bool:
    """Whether these are all ids that `id_text` would leave as they are, by one test for all."""
    if {*map(type, ids)} != {str} or len(text := "".join(ids)) > MAX_ID_LENGTH:
        return False
    return text.isascii() and text.isprintable() and " " not in text


def _entries(shown: Any) -> list[Any]:
    if isinstance(shown, Mapping):
        if not is_many(_id_of(shown)):
            return [shown]
        try:
            return [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]
        except TypeError, ValueError:
            raise HeedfulError("a dict must hold columns of one length") from None
    if hasattr(shown, "to_pylist"):
        return shown.to_pylist()
    if not hasattr(shown, "columns") or _LIST_COLUMNS.issubset(shown.columns):
        # A list that heedful made has a score, which is not the item's attribute of that name.
        return id_list(shown, "item")
    if hasattr(shown, "to_dicts"):
        return shown.to_dicts()
    # pandas writes a missing number as NaN.
    return shown.astype(object).where(shown.notna(), None).to_dict("records")


def _id_of(record: Mapping[Any, Any]) -> Any:
    if "item" in record:
        return record["item"]
    for key, cell in record.items():
        if plain(str(key)) in ("item", "itemid", "id"):
            return cell
    raise HeedfulError(f'a record needs an "item"; this one has {list(record)[:8]}')
