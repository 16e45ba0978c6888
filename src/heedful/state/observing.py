"""Teaching a site's profiles new choices: one list, or a table of them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from heedful.data.catalogue import Catalogue, Items
from heedful.data.events.actions import Actions
from heedful.data.events.choices import Choices
from heedful.data.io.choices import read_choices
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.people.items import Choice
from heedful.profiles.people.layout import check_sizes, item_rows, log_of
from heedful.state.state import State


def observe(site: State, user: str, choices: Iterable[Choice]) -> None:
    book, query = site.profiles(), site.query(user)
    with site.serving(query)[0].outlook(query) as outlook:
        for choice in choices:
            book.observe(user, choice, outlook.scores)


def check_choices(
    site: State, table: Any, ratings: Actions | None, items: Items | None, **options: Any
) -> Choices:
    """Read a table of choices, which may show items and attributes that come in the same update."""
    if site.book is None and items is not None:
        raise HeedfulError(
            "profiles need item attributes first; update with the items alone, for which a "
            "Metarank log will do, and then with the choices"
        )
    book, like = site.profiles(), Catalogue(0)
    book.require_attributes()
    for source in book.evidence.shown, items, site.catalogue:
        like.attributes |= {} if source is None else source.attributes
    coming = [*(ratings.items.texts if ratings else ()), *(items.ids.texts if items else ())]
    known = site.items
    if fresh := [text for text in coming if known.row(text) < 0]:
        known = Vocabulary([*known.texts, *fresh])
    choices = read_choices(table, like, {}, known_items=known, **options)
    item_rows(choices, known)
    check_sizes(choices)
    return replace(choices, left_out=dict.fromkeys(choices.left_out, "not an item attribute"))


def learn_choices(site: State, choices: Choices) -> int:
    """Observe each list in turn. Returns the number in which something was chosen."""
    log, people = log_of(choices, site.profiles().table)
    for person, user in enumerate(people):
        lists = map(log.shown, log.lists_of(person))
        observe(site, user, (Choice(rows, values, chosen) for values, rows, _, chosen in lists))
    return len(log.lists) - 1
