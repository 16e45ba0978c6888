"""What every model in the registry promises."""

import copy
import json
from functools import cache

import numpy as np
import pytest

import heedful as hf
from heedful import HeedfulError
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.models.base import MEASURES, NO_ROWS, Fitted
from heedful.models.community import GUEST, Community, Query
from heedful.models.registry import MODELS, configure, settings_of
from tests.models.planted import GROUPS, dataset, grouped, rows

DATA = dataset(*grouped())
ITEMS = np.arange(len(DATA.items), dtype=np.int32)
# TrustSVD predicts stars and ranks poorly; its own tests judge it by its error.
RANKERS = [name for name in MODELS if name not in ("popular", "trending", "trustsvd")]

every_model = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(name):
    return configure(name).fit(DATA, Executor(2))


def serve(name):
    return configure(name).scorer(copy.deepcopy(fitted(name)), Community(DATA))


def as_guest(query):
    return Query(GUEST, query.items, query.values, query.follows)


def by_full_sort(scorer, query, eligible):
    items = np.arange(len(scorer.community.items), dtype=np.int32)
    scores = scorer.scores(query, items)
    order = np.lexsort((items, scorer.community.items.ties, -scores))
    order = order[eligible[order] & ~np.isin(order, query.items)]
    return order, scores[order]


def assert_finite(result):
    for name, array in result.arrays.items():
        assert np.isfinite(array).all(), name
    json.dumps(result.facts, allow_nan=False)


@every_model
@pytest.mark.parametrize("share", [1, 0.5, 0.03, 0])
def test_a_list_equals_a_full_sort_of_the_eligible_items(name, share):
    scorer, rng = serve(name), np.random.default_rng(1)
    for user in range(0, 160, 23):
        known = scorer.community.query(user)
        allowed = rng.random(len(ITEMS)) < share
        exclude = np.sort(rng.choice(ITEMS, 30, replace=False))
        for query in known, as_guest(known):
            items, scores = by_full_sort(scorer, query, allowed & ~np.isin(ITEMS, exclude))
            for n in 0, 1, 20, 150, 1000:
                best, best_scores = scorer.top(query, n, allowed, exclude)
                assert best.tolist() == items[:n].tolist()
                assert best_scores.tolist() == scores[:n].tolist()


@every_model
@pytest.mark.parametrize("allowed", [None, ITEMS % 37 == 0])
def test_lists_for_many_equal_lists_for_one(name, allowed):
    scorer, users = serve(name), np.arange(159, -1, -1, dtype=np.int32)
    items, scores = scorer.top_for(users, 15, Executor(3), allowed)
    for place, user in enumerate(users.tolist()):
        best, best_scores = scorer.top(scorer.community.query(user), 15, allowed)
        assert items[place].tolist() == best.tolist() + [-1] * (15 - len(best))
        assert scores[place, : len(best)].tolist() == best_scores.tolist()


@every_model
def test_a_block_of_scores_ranks_as_the_served_scores_do(name):
    scorer = serve(name)
    for user, block in zip((3, 77), scorer.score_block(rows(3, 77)), strict=True):
        served = scorer.scores(scorer.community.query(user), ITEMS)
        assert np.diff(served[np.argsort(block)]).min() > -1e-4


@every_model
def test_an_explanation_adds_up_and_names_only_the_persons_own_evidence(name):
    scorer = serve(name)
    for query in scorer.community.query(9), as_guest(scorer.community.query(10)):
        for item in [*scorer.top(query, 3)[0].tolist(), *range(0, 400, 57)]:
            terms = scorer.explain(query, item)
            score = scorer.scores(query, rows(item))[0]
            assert sum(term.contribution for term in terms) == pytest.approx(score, abs=1e-4)
            for term in terms:
                assert term.measure or term.signal in MEASURES
                assert set(term.items) <= set(query.items)
                assert term.signal == "followers" or set(term.users) <= set(query.follows)


@every_model
def test_the_thread_count_changes_no_bit(name):
    data = dataset(*grouped(1200, 900, seed=3))
    quick = {key: 3 for key in settings_of(configure(name)) if key.endswith("iterations")}
    one, many = (configure(name, quick).fit(data, Executor(threads)) for threads in (1, 8))
    assert one.facts == many.facts
    for key, array in one.arrays.items():
        assert array.tobytes() == many.arrays[key].tobytes(), key


@every_model
@pytest.mark.parametrize(
    "stars",
    [[[5]], [[5, 0, 3]], [[4], [0], [2]], [[5, 0], [0, 0]], [[-1, 0, -1], [0, -1, 0]]],
    ids=["one rating", "one user", "one item", "an idle user", "no values"],
)
def test_the_smallest_data_gives_a_finite_model_and_a_right_list(name, stars):
    data, model = dataset(np.array(stars)), configure(name)
    result = model.fit(data, Executor(1))
    assert_finite(result)
    scorer = model.scorer(result, Community(data))
    best, scores = scorer.top(scorer.community.query(0), 13)
    assert sorted(best) == [item for item, value in enumerate(stars[0]) if not value]
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("name", RANKERS)
def test_users_and_guests_get_the_items_of_their_planted_group(name):
    scorer = serve(name)
    for view in (lambda query: query), as_guest:
        lists = [scorer.top(view(scorer.community.query(user)), 10)[0] for user in range(40)]
        assert np.mean([items % GROUPS == user % GROUPS for user, items in enumerate(lists)]) > 0.9


@pytest.mark.parametrize("name", [name for name in RANKERS if configure(name).uses_follows])
def test_follows_alone_lead_to_the_followed_peoples_items(name):
    guest = Query(GUEST, NO_ROWS, np.empty(0, np.float32), rows(*range(2, 40, GROUPS)))
    assert (serve(name).top(guest, 10)[0] % GROUPS == 2).mean() >= 0.8


def with_a_newcomer(scorer):
    """Adds a user in group 1, and an item that twenty users of group 1 rate."""
    community = scorer.community
    user, item = community.users.add("newcomer"), community.items.add("novelty")
    community.grow()
    liked, fans = rows(*range(1, 80, GROUPS)), rows(*range(81, 160, GROUPS))
    community.rate(np.full(20, user), liked, np.full(20, 5))
    community.rate(fans, np.full(20, item), np.full(20, 5))
    community.follow(rows(user), rows(1))
    scorer.refresh(rows(1, *fans, user), rows(*liked, item))
    return user, item


@every_model
def test_lists_stay_exact_after_an_update_and_after_saving_it(name):
    scorer = serve(name)
    scorer.top(scorer.community.query(0), 5)
    user, _ = with_a_newcomer(scorer)
    saved = scorer.fitted()
    assert_finite(saved)
    saved = Fitted(copy.deepcopy(saved.arrays), json.loads(json.dumps(saved.facts)))
    reopened = configure(name).scorer(saved, scorer.community)
    for row in user, 5, 6:
        query = scorer.community.query(row)
        items, scores = by_full_sort(scorer, query, np.ones(401, bool))
        for served in scorer, reopened:
            assert served.top(query, 50)[0].tolist() == items[:50].tolist()
            assert served.top(query, 50)[1].tolist() == scores[:50].tolist()


@pytest.mark.parametrize("name", RANKERS)
def test_an_update_places_a_new_user_and_a_new_item_in_their_group(name):
    scorer = serve(name)
    user, item = with_a_newcomer(scorer)
    query = scorer.community.query
    best = scorer.top(query(user), 10)[0]
    assert ((best % GROUPS == 1) | (best == item)).mean() >= 0.9
    places = [scorer.top(query(row), 401)[0].tolist().index(item) for row in range(40)]
    assert np.median(places[1::GROUPS]) < 50 < np.median(places[2::GROUPS])


@pytest.mark.parametrize("name", RANKERS)
def test_an_unrated_item_is_offered_to_those_who_like_its_lookalikes(name):
    scorer = serve(name)
    item = scorer.community.items.add("unrated")
    scorer.community.grow()
    scorer.refresh(NO_ROWS, rows(item))
    scorer.adopt(
        rows(item), Csr.from_pairs(np.zeros(5), np.arange(3, 20, GROUPS), (1, 401)), Executor(1)
    )
    places = [
        scorer.top(scorer.community.query(row), 401)[0].tolist().index(item) for row in range(40)
    ]
    assert np.median(places[3::GROUPS]) < np.median(places[0::GROUPS])


@every_model
def test_a_list_does_not_depend_on_its_place_in_a_batch_of_many_jobs(name):
    users = np.tile(np.arange(100, dtype=np.int32), 6)
    for table in serve(name).top_for(users, 10, Executor(2)):
        np.testing.assert_array_equal(table[:-100], table[100:])


@every_model
def test_erased_users_are_left_indistinguishable(name):
    scorer = serve(name)
    for user in 4, 7:
        items = scorer.community.ratings.row(user)[0].copy()
        for holder in scorer, scorer.community:
            holder.withdraw(np.full(len(items), user, np.int32), items)
        scorer.refresh(scorer.community.isolate(user), items)
    for key, array in scorer.fitted().arrays.items():
        if len(array) == len(DATA.users) and not key.endswith(("gram", "axes")):
            assert array[4].tolist() == array[7].tolist(), key


@pytest.mark.parametrize("name", ["blend", "htpf", "htpf-a", "hpf", "als"])
def test_similar_items_and_users_are_of_the_same_group(name):
    scorer = serve(name)
    for found, row in (
        (scorer.similar_items(6, 8), 6),
        (scorer.similar_users(scorer.community.query(5), 8), 5),
    ):
        assert row not in found[0]
        assert (found[0] % GROUPS == row % GROUPS).all()


@pytest.mark.parametrize("name", ["blend", "htpf", "htpf-a"])
def test_suggested_follows_are_new_and_of_the_same_group(name):
    scorer = serve(name)
    query = scorer.community.query(5)
    suggested = scorer.suggest_follows(query, 8)[0]
    assert not set(suggested) & {5, *query.follows}
    assert (suggested % GROUPS == 1).all()


@every_model
def test_settings_survive_a_round_trip_and_bad_ones_are_refused(name):
    model = configure(name)
    assert configure(name, json.loads(json.dumps(settings_of(model)))) == model
    with pytest.raises(HeedfulError, match='no setting "colour"'):
        configure(name, {"colour": 1})
    for key in settings_of(model):
        for value in -1, float("nan"), "many":
            with pytest.raises(HeedfulError, match=key.split(".")[-1]):
                configure(name, {key: value})


@pytest.mark.parametrize("name", ["blend", "htpf", "als", "trustsvd"])
def test_indexes_built_before_updates_agree_with_those_built_after(name):
    early, late = (hf.fit(dataset(*grouped()), name) for _ in range(2))
    early.warm()
    answers = []
    for rec in early, late:
        rec.update([(f"new{n}", f"i{n % 9}", 5) for n in range(40)], [("u3", "new1")])
        rec.update([(f"u{n}", "fresh", 5) for n in range(0, 60, GROUPS)])
        rec.update(follows=[(f"u{n}", "star") for n in range(80)])
        rec.forget("u4")
        lists = [rec.similar_items(item, 500) for item in ("i0", "fresh")]
        lists += [rec.similar_users(user, 500) for user in ("u0", "new1")]
        lists += [rec.suggest_follows("u99", 500)] if name in ("blend", "htpf") else []
        answers.append([one.rows() for one in lists])
    assert answers[0] == answers[1]
    assert all(answers[0])
    assert not any(row[1] == "" for one in answers[0] for row in one)
