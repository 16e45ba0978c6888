"""Small generated catalogues and choosers."""

import numpy as np

from heedful.profiles.space import Axis


def engine_for(learner, values):
    space = tuple(Axis(f"a{n}", "number", c.min(), c.max()) for n, c in enumerate(values.T))
    return learner.engine(space, values)


def learn(engine, state, listed, picks, first_row=0):
    rows = np.arange(first_row, first_row + len(listed), dtype=np.int32)
    chosen = np.isin(np.arange(len(listed)), picks)
    return engine.learn(state, listed, rows, np.zeros(len(listed)), chosen)


def unseen_rows(listed):
    return np.full(len(listed), 10**8, np.int32)


def hotels(count=300, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "item": f"h{number}",
            "title": f"Hotel {number}",
            "price": round(float(random.uniform(60, 600)), 2),
            "distance": round(float(random.uniform(0, 20)), 2),
            "area": str(random.choice(["Old Town", "Harbour", "Hills"])),
            "pool": bool(random.random() < 0.4),
        }
        for number in range(count)
    ]


def near_140(hotel):
    return -abs(hotel["price"] - 140) / 540 - 0.2 * hotel["distance"] / 20


def choices_by(utility, items, count, seed=0, shown=12):
    """(ids shown, id chosen) for someone who always takes the best."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        listed = [items[row] for row in random.choice(len(items), shown, replace=False)]
        yield [item["item"] for item in listed], max(listed, key=utility)["item"]


def teach(target, user, utility, items, count=30, seed=0):
    for shown, chosen in choices_by(utility, items, count, seed):
        target.observe(user, shown, chosen)


def log_rows(utilities, items, count, shown=8):
    """A choices table, from a utility for each user."""
    return [
        {"user": user, "list": number, "item": item, "chosen": item == chosen}
        for seed, (user, utility) in enumerate(utilities.items())
        for number, (ids, chosen) in enumerate(choices_by(utility, items, count, seed, shown))
        for item in ids
    ]
