"""Lists after many small updates, beside a refit and beside ignoring the events."""

import copy
from functools import cache

import numpy as np
import pytest

import heedful as hf
from heedful.compute.arrays import distinct
from heedful.compute.executor import SERIAL
from heedful.compute.sparse import Csr
from heedful.compute.vectors import widened
from heedful.data.feedback import Feedback
from heedful.models.base import NO_ROWS
from heedful.models.community import GUEST, Community, Query
from heedful.models.registry import configure
from tests.models.planted import GROUPS, dataset, dense, grouped, rows

DATA = dataset(*grouped())


@cache
def communities():
    """Twenty overlapping tastes with a long tail of items, and each rating's draw from 0 to 1."""
    rng = np.random.default_rng(0)
    appeal = rng.dirichlet(np.full(900, 0.04), 20) * rng.lognormal(0, 0.7, 900)
    rates = 45 * rng.dirichlet(np.full(20, 0.08), 500) @ appeal
    data = dataset(5 * (rng.poisson(rates) > 0))
    return data, rng.random(data.ratings.nnz)


def served(model, data):
    return model.scorer(model.fit(data, SERIAL), Community(data))


@pytest.mark.parametrize(
    ("name", "batch", "least"),
    [("als", 1, 0.95), ("als", 100, 0.95), ("htpf", 20, 0.9), ("hpf", 20, 0.9), ("spf", 100, 0.9)],
)
def test_a_stream_of_updates_gains_steadily_and_ends_near_a_refit(name, batch, least):
    (data, draws), model = communities(), configure(name)
    held, users = dense(data.ratings.select(draws < 0.2)) > 0, np.arange(500, dtype=np.int32)

    def hits(scorer):
        return np.take_along_axis(held, scorer.top_for(users, 20, SERIAL)[0], 1).sum()

    scorer, ratings = served(model, data.select(draws >= 0.6)), data.ratings
    sent = np.argsort(-draws)[np.sum(draws >= 0.6) : np.sum(draws >= 0.2)]
    raters, found = ratings.entry_rows(), [hits(scorer)]
    for part in np.array_split(sent, 4):
        for some in np.array_split(part, len(part) // batch):
            scorer.community.rate(raters[some], ratings.indices[some], ratings.values[some])
            scorer.refresh(distinct(raters[some]), distinct(ratings.indices[some]))
        found.append(hits(scorer))
    assert min(np.diff(found)) > 0
    assert found[-1] > least * hits(served(model, data.select(draws >= 0.2)))


@pytest.mark.parametrize("name", ["als", "htpf", "htpf-a", "spf"])
def test_what_stands_for_the_unlinked_pairs_follows_every_kind_of_change(name):
    model = configure(name)
    scorer = served(model, DATA)
    community, rng = scorer.community, np.random.default_rng(0)
    user, item = community.users.add("newcomer"), community.items.add("novelty")
    community.grow()
    scorer.refresh(NO_ROWS, rows(item))
    scorer.adopt(rows(item), Csr.from_pairs([0, 0], [1, 5], (1, item)), SERIAL)
    users, items = rng.integers(0, user + 1, 300), np.append(rng.integers(0, item, 299), item)
    community.rate(users, items, np.full(300, 5))
    community.follow(rows(user), rows(3))
    scorer.refresh(distinct(users, rows(user, 3)), distinct(items))
    erased = community.ratings.row(7)[0].copy()
    community.withdraw(np.full(len(erased), 7, np.int32), erased)
    scorer.refresh(community.isolate(7), erased)
    arrays = copy.deepcopy(scorer.fitted().arrays)
    if name == "als":
        people = widened(arrays["taste"]).astype(float)
        columns = widened(np.vstack((arrays["traits"], arrays["circles"]))).astype(float)
        for table, gram in (people, arrays["user_gram"]), (columns, arrays["column_gram"]):
            np.testing.assert_allclose(gram, table.T @ table, atol=1e-3 * gram.max())
    for key in [key for key in arrays if key.endswith("_totals")]:
        sums = arrays[key.removesuffix("_totals")].sum(0, float)
        np.testing.assert_allclose(arrays[key], sums, rtol=1e-3)


@pytest.mark.parametrize("name", ["als", "hpf", "htpf", "spf"])
@pytest.mark.parametrize("feedback", [Feedback(), Feedback("counts")], ids=str)
def test_items_of_value_zero_are_seen_and_do_not_outweigh_half_as_many_likes(name, feedback):
    model = hf.HTPF(w=1) if name == "htpf" else configure(name)
    scorer = served(model, dataset(*grouped(), feedback))
    liked, passed = np.arange(1, 20, GROUPS), np.arange(2, 40, GROUPS)
    items = distinct(liked, passed)
    guest = Query(GUEST, items, np.isin(items, liked) * np.float32(4), NO_ROWS)
    assert (scorer.top(guest, 10)[0] % GROUPS == 1).mean() >= 0.9
    assert not np.isin(scorer.top(guest, 400)[0], passed).any()
