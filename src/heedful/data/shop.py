"""A generated shop: four months of views, carts and purchases. Everything in it is invented."""

from datetime import datetime, timedelta
from itertools import product

import numpy as np
lazy import polars as pl

from heedful.compute.arrays import Array

_DAYS, _VISITS = 120, 3600
_OPENING = datetime(2025, 3, 1)
_BRANDS = ("Alder", "Brightwell", "Kestrel", "Marlow", "Tern")

# Each department's styles, and its wares with their usual prices. A ware leads on to the next one,
# and the last is used up.
_DEPARTMENTS = {
    "coffee": (
        ("Barista", "Morning"),
        "for slow mornings and a better cup at home",
        {"Grinder": 70, "Pour-Over Set": 34, "Kettle": 55, "Stoneware Mug": 14, "Coffee Beans": 12},
    ),
    "camping": (
        ("Summit", "Lakeside"),
        "light enough to carry, and made for nights outdoors",
        {"Tent": 220, "Sleeping Bag": 110, "Head Torch": 28, "Stove": 60, "Gas Canister": 7},
    ),
    "garden": (
        ("Orchard", "Balcony"),
        "for growing herbs, flowers and vegetables",
        {"Planter": 32, "Trowel": 13, "Watering Can": 24, "Secateurs": 27, "Seed Mix": 4},
    ),
    "running": (
        ("Trail", "Tempo"),
        "tested on long runs in wind and rain",
        {
            "Running Shoes": 115,
            "Merino Socks": 16,
            "Rain Jacket": 95,
            "Flask": 18,
            "Energy Bars": 9,
        },
    ),
    "drawing": (
        ("Studio", "Pocket"),
        "for sketching and painting wherever you are",
        {
            "Easel": 85,
            "Watercolour Set": 38,
            "Brush Roll": 22,
            "Fountain Pen": 42,
            "Sketchbook": 11,
        },
    ),
    "baking": (
        ("Farmhouse", "Patisserie"),
        "for bread, cakes and weekend baking",
        {"Stand Mixer": 260, "Mixing Bowl": 21, "Loaf Tin": 15, "Proving Basket": 19, "Flour": 5},
    ),
}


def shop_tables(people: Array, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events and the products."""
    random = np.random.default_rng([seed, 2])
    rows = [
        (
            f"{brand} {style} {ware}",
            f"{style} {ware.lower()} by {brand}, {pitch}.",
            name,
            brand,
            price,
        )
        for name, (styles, pitch, wares) in _DEPARTMENTS.items()
        for (ware, price), brand, style in product(wares.items(), _BRANDS, styles)
    ]
    items = pl.DataFrame(
        rows, ["title", "description", "department", "brand", "price"], orient="row"
    )
    ids, wares = np.array([f"p{row + 1}" for row in range(len(rows))]), np.arange(len(rows)) // 10
    brands = np.arange(len(rows)) // 2 % len(_BRANDS)
    prices = np.rint(items["price"].to_numpy() * random.lognormal(0.15 * (brands - 2), 0.1)) - 0.01
    added = np.where(
        random.random(len(rows)) < 0.3,
        random.integers(0, _DAYS, len(rows)),
        -random.integers(1, 400, len(rows)),
    )
    items = items.with_columns(price=prices.round(2), added=np.datetime64(_OPENING, "D") + added)
    events = pl.DataFrame(
        [
            (people[person], ids[item], event, _OPENING + timedelta(seconds=int(day * 86_400)))
            for person, item, event, day in _events(len(people), wares, brands, added, random)
        ],
        ["user", "item", "event", "time"],
        orient="row",
    )
    return events, items.insert_column(0, pl.Series("item", ids))


def _events(
    people: int, wares: Array, brands: Array, added: Array, random: np.random.Generator
) -> list[tuple[int, int, str, float]]:
    """People keep to a few departments and a brand. Each item has its season, new ones too."""
    tastes = random.dirichlet(np.full(len(_DEPARTMENTS), 0.25), people)[:, wares // 5] + 0.005
    tastes *= 1 + 3 * (brands == random.integers(len(_BRANDS), size=(people, 1)))
    fame, peaks = random.lognormal(0, 0.7, len(wares)), random.uniform(0, _DAYS + 10, len(wares))
    activity = 1 / (np.arange(people) + 60)
    staples: list[list[int]] = [[] for _ in range(people)]
    events = []
    for day in np.sort(random.uniform(0, _DAYS, _VISITS)):
        person = int(random.choice(people, p=activity / activity.sum()))
        trend = 1 + 5 * np.exp(-(((day - peaks) / 6) ** 2)) + 5 * np.exp(-np.abs(day - added) / 10)
        appeal = tastes[person] * fame * trend * (added <= day)
        steps = []
        if staples[person] and random.random() < 0.6:
            again = int(random.choice(staples[person]))
            steps += [(again, "cart"), (again, "purchase")]
        weights = appeal
        for _ in range(random.geometric(0.3)):
            item = int(random.choice(len(wares), p=weights / weights.sum()))
            steps.append((item, "view"))
            used_up, wanted = wares[item] % 5 == 4, wares[item]
            if random.random() < (0.4 if used_up else 0.2):
                bought = random.random() < 0.7
                steps += [(item, "cart"), (item, "purchase" if bought else "remove_from_cart")]
                staples[person] += [item] * int(bought and used_up)
                wanted += bought and not used_up
            weights = appeal * (1 + 25 * (wares == wanted)) * (np.arange(len(wares)) != item)
        moments = day + np.cumsum(random.uniform(20, 120, len(steps))) / 86_400
        events += [(person, *step, moment) for step, moment in zip(steps, moments, strict=True)]
    return events
