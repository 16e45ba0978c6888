"""The bundled example: places to stay and their community. All of it is generated."""

from itertools import product
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.dataset import Dataset
from heedful.data.generator import Planted, plant
from heedful.data.io.reading import read, with_note

ABOUT = "Generated data: the people, places, ratings and choices are all invented."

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
_HANDLES = (
    "ann bob cai dev eli fay gus hal ida jon kim leo mia ned ola pia raj sam tom uma val wes yan "
    "zoe abe bea cal dot eva fin gil hui ivo joy kai lou max nia oto pam"
)


def example(seed: int = 0) -> Dataset:
    """Places to stay, with ratings, follows and choices. Users include `ann` and `bob`."""
    planted = plant(_USERS, _ITEMS, _RATINGS, _FOLLOWS, seed, times=True, topics=len(_TOPICS))
    random = np.random.default_rng([seed, 1])
    handles = np.array(
        [name + end for end in ["", *map(str, range(2, 11))] for name in _HANDLES.split()]
    )
    # The plain names go to fairly active people, whose lists have most to show.
    ratings, follows = planted.data.ratings, planted.data.follows
    handles = handles[np.argsort(np.argsort(np.abs(ratings.degrees - 30), kind="stable"))]
    places = _places(planted, random)
    data = read(
        {
            "user": handles[ratings.entry_rows()],
            "item": places["item"][ratings.indices],
            "rating": ratings.values,
            "time": planted.data.times,
        },
        {"user": handles[follows.entry_rows()], "target": handles[follows.indices]},
        places,
        _choices(planted, handles, places, random),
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
    times = np.datetime64("2025-01-01T08:00") + 23 * np.arange(len(who))
    return {
        "user": handles[people[who]].repeat(_SHOWN),
        "list": np.arange(len(who)).repeat(_SHOWN),
        "item": places["item"][shown].ravel(),
        "chosen": (np.arange(_SHOWN) == picked[:, None]).ravel().astype(np.int8),
        "position": np.tile(np.arange(_SHOWN), len(who)),
        "time": times.repeat(_SHOWN),
    }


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
