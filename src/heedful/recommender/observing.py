"""Teaching a site's profiles new choices: one list, or a table of them."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from heedful.data.choices import Choices, read_choices
from heedful.data.vocabulary import Ids
from heedful.recommender.profile_items import Choice
from heedful.recommender.profile_layout import check_sizes, log_of
from heedful.recommender.site import Site


def observe(site: Site, user: str, choices: Iterable[Choice]) -> None:
    book, query = site.profiles(), site.query(user)
    batch = partial(site.serving(query)[0].scores, query)
    for choice in choices:
        book.observe(user, choice, batch)


def check_choices(site: Site, table: Any, coming: list[Ids], **options: Any) -> Choices:
    """Read a table of choices, which may show the items that are `coming` in the same update."""
    site.profiles().require_attributes()
    known = site.items.copy()
    for ids in coming:
        known.extend(ids)
    choices = read_choices(table, site.catalogue, known_items=known, **options)
    check_sizes(choices)
    return choices


def learn_choices(site: Site, choices: Choices) -> int:
    """Observe each list in turn. Returns the number in which something was chosen."""
    log, people = log_of(choices, site.profiles().table)
    for person, user in enumerate(people):
        lists = map(log.shown, log.lists_of(person))
        observe(site, user, (Choice(rows, values, chosen) for values, rows, _, chosen in lists))
    if choices.times is not None and len(choices):
        site.marks["last_choice"] = max(int(choices.times.max()), site.marks.get("last_choice", 0))
    return len(log.lists) - 1
