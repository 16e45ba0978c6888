"""The bundled examples: places to stay and their community, and a shop. All are generated."""

from itertools import product
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.dataset import Dataset
from heedful.data.generator import Planted, plant
from heedful.data.io.reading import read, with_note
from heedful.data.shop import shop_tables
from heedful.data.tables.column import listed
from heedful.errors import HeedfulError

ABOUT = "Generated data: the people, places, ratings and choices are all invented."

EXAMPLES = {
    "example": "places to stay, with follows, attributes and choices",
    "rentals": "places to stay, with text, coordinates and searches near a point",
    "shop": "views, carts and purchases over four months, with a catalogue",
}
CENTRE = (42.36, -71.06)

_USERS, _ITEMS, _RATINGS, _FOLLOWS = 400, 600, 9_000, 2_800
_CHOOSERS, _LISTS_EACH, _SHOWN = 150, 12, 8

# One topic each: the kind of place, its area, its usual price, and its kilometres from the centre.
_TOPICS = (
    ("hostel", "old town", 38, 0.9, ("Hostel", "Bunkhouse", "Backpackers")),
    ("hotel", "old town", 185, 0.7, ("Hotel", "Grand", "Court")),
    ("apartment", "harbour", 115, 2.2, ("Apartments", "Lofts", "Studios")),
    ("guesthouse", "harbour", 78, 3.0, ("Guesthouse", "Inn", "Rooms")),
    ("hotel", "beach", 260, 6.5, ("Resort", "Spa Hotel", "Sands")),
    ("cabin", "hills", 95, 13.0, ("Cabins", "Lodge", "Retreat")),
)
_FIRST_WORDS = (
    "Amber Blue Copper Crooked Golden Green Hidden Little Misty Old Quiet Red Silver Sunny White"
)
_SECOND_WORDS = (
    "Anchor Badger Birch Bridge Cedar Fern Fox Gate Heron Juniper Kettle Lantern Linden Maple "
    "Mill Orchard Otter Pebble Plover Swallow Thistle Willow"
)
_AREAS: dict[str, tuple[Any, ...]] = {
    "old town": (0.0, "on a cobbled lane in the old town", "by the old town's market square"),
    "harbour": (3.4, "looking over the harbour", "among the harbour's fish restaurants"),
    "beach": (2.7, "right on the beach", "behind the dunes, a short walk from the sea"),
    "hills": (
        4.9,
        "at the edge of the forest",
        "high in the hills, where the walking trails start",
    ),
}
_MOODS = ("bright", "cosy", "quiet", "family-run", "modern", "simple", "spacious")
_AMENITIES = ("bicycles", "fast wifi", "free parking", "garden seating", "laundry", "sauna access")
_HANDLES = (
    "ann bob cai dev eli fay gus hal ida jon kim leo mia ned ola pia raj sam tom uma val wes yan "
    "zoe abe bea cal dot eva fin gil hui ivo joy kai lou max nia oto pam"
)


def example(seed: int = 0, *, name: str = "example") -> Dataset:
    """Generated data to try things on. Its people include `ann` and `bob`.

    "example" is places to stay, with ratings, follows and choices. "rentals" has those too, with
    descriptions, coordinates and searches near a point. "shop" is a log of views and purchases.
    """
    if name not in EXAMPLES:
        raise HeedfulError(
            f"the examples are {listed(list(EXAMPLES))}, not {name!r}", field="name", value=name
        )
    handles = np.array(
        [first + end for end in ["", *map(str, range(2, 11))] for first in _HANDLES.split()]
    )
    if name == "shop":
        events, products = shop_tables(handles, seed)
        return with_note(read(events, items=products), ABOUT)
    planted = plant(_USERS, _ITEMS, _RATINGS, _FOLLOWS, seed, times=True, topics=len(_TOPICS))
    random = np.random.default_rng([seed, 1])
    # The plain names go to fairly active people, whose lists have most to show.
    ratings, follows = planted.data.ratings, planted.data.follows
    handles = handles[np.argsort(np.argsort(np.abs(ratings.degrees - 30), kind="stable"))]
    places = _places(planted, random)
    if name == "rentals":
        places = _on_a_map(planted, places, random)
    choices = (_searches if name == "rentals" else _choices)(planted, handles, places, random)
    data = read(
        {
            "user": handles[ratings.entry_rows()],
            "item": places["item"][ratings.indices],
            "rating": ratings.values,
            "time": planted.data.times,
        },
        {"user": handles[follows.entry_rows()], "target": handles[follows.indices]},
        places,
        choices,
    )
    return with_note(data, ABOUT)


def _places(planted: Planted, random: np.random.Generator) -> dict[str, Any]:
    kinds, areas, prices, distances, endings = zip(
        *(_TOPICS[t] for t in planted.topics), strict=True
    )
    names = list(product(_FIRST_WORDS.split(), _SECOND_WORDS.split()))
    unused = [iter(random.permutation(len(names))) for _ in _TOPICS]
    price = np.array(prices) * random.lognormal(0.2 * planted.quality, 0.25)
    score = 8 + 1.3 * planted.quality + random.normal(0, 0.25, _ITEMS)
    return {
        "item": np.array([f"h{row + 1}" for row in range(_ITEMS)]),
        "title": [
            " ".join([*names[next(unused[topic])], random.choice(ending)])
            for topic, ending in zip(planted.topics, endings, strict=True)
        ],
        "price": np.rint(price),
        "distance": np.round(np.array(distances) * random.lognormal(0, 0.4, _ITEMS), 1),
        "review_score": np.round(np.clip(score, 5, 10), 1),
        "type": kinds,
        "area": areas,
        "breakfast": random.random(_ITEMS) < np.clip(price / 220, 0.15, 0.9),
    }


def _choices(
    planted: Planted, handles: Array, places: dict[str, Any], random: np.random.Generator
) -> dict[str, Any]:
    """Each person weighs nearness to their ideal price and distance against their taste."""
    people = np.argsort(np.char.str_len(handles), kind="stable")[:_CHOOSERS]
    main = planted.tastes[people, 0]
    traits = np.log(np.column_stack((places["price"], places["distance"])))
    ideals = np.log([topic[2:4] for topic in _TOPICS])[main] + random.normal(0, 0.3, (len(main), 2))
    weights = random.dirichlet((3, 2, 1.5), len(main))

    who = random.permutation(np.repeat(np.arange(len(people)), _LISTS_EACH))
    shown = np.array([random.choice(_ITEMS, _SHOWN, replace=False) for _ in who])
    gaps = np.abs(traits[shown] - ideals[who, None]) / traits.std(axis=0)
    merits = np.dstack((-gaps, 0.7 * places["review_score"][shown]))
    utility = 4 * (merits * weights[who, None]).sum(axis=2)
    utility += _appeal(planted, people)[who[:, None], shown]
    utility -= 0.3 * np.log1p(np.arange(_SHOWN))
    picked = (utility + random.gumbel(0, 0.35, utility.shape)).argmax(axis=1)
    return _logged(handles[people[who]], places["item"][shown], picked)


def _logged(people: Array, shown: Array, picked: Array) -> dict[str, Any]:
    times = np.datetime64("2025-01-01T08:00") + 23 * np.arange(len(people))
    return {
        "user": people.repeat(_SHOWN),
        "list": np.arange(len(people)).repeat(_SHOWN),
        "item": shown.ravel(),
        "chosen": (np.arange(_SHOWN) == picked[:, None]).ravel().astype(np.int8),
        "position": np.tile(np.arange(_SHOWN), len(people)),
        "time": times.repeat(_SHOWN),
    }


def _on_a_map(
    planted: Planted, places: dict[str, Any], random: np.random.Generator
) -> dict[str, Any]:
    """The same places with words and coordinates, in areas that lie in different directions."""
    areas, kinds = (np.array(places[name]) for name in ("area", "type"))
    bearings = random.normal(
        [_AREAS[area][0] for area in areas], np.where(areas == "old town", 2, 0.35)
    )
    km = places["distance"] / 2 + random.uniform(0, 0.05, _ITEMS)
    extras = [sorted(random.choice(_AMENITIES, random.integers(2, 5), replace=False)) for _ in km]
    return {name: column for name, column in places.items() if name != "distance"} | {
        "description": [
            f"A {random.choice(_MOODS)} {kind} {random.choice(_AREAS[area][1:])}, "
            f"with {', '.join(own[:-1])} and {own[-1]}."
            for kind, area, own in zip(kinds, areas, extras, strict=True)
        ],
        "amenities": ["|".join(own) for own in extras],
        "latitude": np.round(CENTRE[0] + km * np.cos(bearings) / 111.2, 5),
        "longitude": np.round(CENTRE[1] + km * np.sin(bearings) / 82.2, 5),
        "added": np.datetime64("2024-12-31") - random.integers(0, 1500, _ITEMS),
    }


def _searches(
    planted: Planted, handles: Array, places: dict[str, Any], random: np.random.Generator
) -> dict[str, Any]:
    """Each list is of places near a point. People have a budget, and mind the walk more or less."""
    people = np.argsort(np.char.str_len(handles), kind="stable")[:_CHOOSERS]
    usual = np.log([topic[2] for topic in _TOPICS])[planted.tastes[people, 0]]
    budgets, haste = random.normal(usual, 0.3), random.uniform(0.5, 3, len(people))
    who = random.permutation(np.repeat(np.arange(len(people)), _LISTS_EACH))
    points = np.column_stack((places["latitude"] * 111.2, places["longitude"] * 82.2))
    targets = random.normal(points[random.integers(_ITEMS, size=len(who))], 0.3)
    km = np.linalg.norm(points - targets[:, None], axis=2)
    nearby = np.argsort(km, kind="stable")[:, : _ITEMS // 3]
    shown = random.permuted(nearby, axis=1)[:, :_SHOWN]
    km = np.take_along_axis(km, shown, 1).round(2)
    utility = _appeal(planted, people)[who[:, None], shown] + 0.7 * places["review_score"][shown]
    utility -= (
        3 * np.abs(np.log(places["price"][shown]) - budgets[who, None]) + haste[who, None] * km
    )
    picked = (utility + random.gumbel(0, 0.35, utility.shape)).argmax(axis=1)
    return _logged(handles[people[who]], places["item"][shown], picked) | {"distance": km.ravel()}


def _appeal(planted: Planted, people: Array) -> Array:
    """What draws each person to each place, apart from its attributes, in standard deviations.

    It is what drives their ratings too: their topics, the people they follow, and a place's fame.
    """
    ratings, follows = planted.data.ratings, planted.data.follows
    liked, followed = np.zeros((_USERS, _ITEMS)), np.zeros((_USERS, _USERS))
    liked[ratings.entry_rows(), ratings.indices] = ratings.values > 3
    followed[follows.entry_rows(), follows.indices] = 1
    main, second = (planted.topics == planted.tastes[people, rank, None] for rank in (0, 1))
    appeal = 2 * main + second + np.log1p(followed[people] @ liked) + np.log1p(liked.sum(axis=0))
    return appeal / appeal.std()
