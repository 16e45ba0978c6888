"""A small generated site with two camps: users u0-u29 keep to i0-i29, and u30-u59 to i30-i59."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import heedful as hf

USERS = [f"u{number}" for number in range(60)]
ITEMS = [f"i{number}" for number in range(64)]
"""The last four are unrated."""

_FOLDER = tempfile.TemporaryDirectory()


def _tables():
    random = np.random.default_rng(0)
    ratings, follows = [], [("lurker", "u40"), ("lurker", "u41"), ("u3", "idol")]
    for number, user in enumerate(USERS):
        camp = number // 30 * 30
        for item in random.choice(30, 12, replace=False).tolist():
            stars, time = int(random.integers(3, 6)), 1_600_000_000 + int(random.integers(10**6))
            ratings.append(
                {"user": user, "item": ITEMS[camp + item], "rating": stars, "time": time}
            )
        others = [camp + other for other in random.choice(30, 4, replace=False).tolist()]
        follows += [(user, USERS[other]) for other in others if other != number]
    items = [
        {
            "item": item,
            "title": f"Place {number}",
            "price": 40.0 + number * 37 % 64 * 5,
            "coast": ("north", "south")[number // 30 if number < 60 else number % 2],
            "open": number % 3 > 0,
        }
        for number, item in enumerate(ITEMS)
    ]
    return ratings, follows, items


RATINGS, FOLLOWS, RECORDS = _tables()
PRICES = {record["item"]: record["price"] for record in RECORDS}


@cache
def data():
    return hf.read(RATINGS, FOLLOWS, RECORDS)


@cache
def saved(model):
    path = Path(_FOLDER.name, f"{model}.heedful")
    hf.fit(data(), model).save(path)
    return path


def fresh(model):
    return hf.load(saved(model))


def seen(user):
    return {rating["item"] for rating in RATINGS if rating["user"] == user}


def listed(frame):
    return frame["item"].to_list()


def history(rec, user):
    listing = rec.plain.history(user)
    return dict(zip(listing.ids, listing.scores, strict=True))


def southern_share(frame):
    return np.mean([30 <= int(item[1:]) < 60 or item in ("i61", "i63") for item in frame["item"]])


def content(rec, folder):
    """The saved file, which holds all of a recommender's state."""
    rec.save(folder / "state.heedful")
    return (folder / "state.heedful").read_bytes()
