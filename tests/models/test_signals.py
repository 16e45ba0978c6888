"""Blend's live signals against plain Python statements of them, on a small generated log."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.compute.vectors import widened
from heedful.models.blend.signals.sequence import LANES, REACH

START = datetime(2024, 1, 1)
USERS, ITEMS = 60, 80


def log(rows=900, repeats=False):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "user": [f"u{n}" for n in rng.integers(USERS, size=rows)],
            "item": [f"i{n}" for n in rng.integers(ITEMS, size=rows)],
            "time": [START + timedelta(minutes=int(n)) for n in np.sort(rng.choice(10**5, rows))],
        }
    )
    return frame if repeats else frame.unique(["user", "item"], keep="first", maintain_order=True)


@cache
def timed(repeats=False):
    """The last rows come by an update, so that the upkeep is tested with the fit."""
    rows = log(repeats=repeats)
    rec = hf.fit(rows[:-100], threads=1)
    rec.update(rows[-100:])
    return rec._state.scorer


def columns(scorer, user, signal):
    """Each of a signal's columns, over the whole catalogue."""
    count = len(scorer.community.items)
    with scorer.view(scorer.community.query(user)) as view:
        values = view.sheet(np.arange(count, dtype=np.int32), count, True).values[:, 0, :count]
    pairs = zip(scorer.table.columns, values, strict=True)
    return {column.name: row for (owner, column), row in pairs if owner.name == signal}


def histories(scorer):
    rows = map(scorer.community.history.row, range(len(scorer.community.users)))
    return [list(zip(row.items.tolist(), row.times.tolist(), strict=True)) for row in rows]


@pytest.mark.parametrize("name", LANES)
def test_a_sequence_lane_is_the_sum_over_other_peoples_histories(name):
    scorer, lane = timed(), LANES[name]
    past, scales, now = histories(scorer), scorer.scales, scorer.community.clock.now
    user = min(range(USERS), key=lambda user: len(past[user]))
    raters = Counter(item for own in past for item, _ in own)
    spans = {"visit": scales.visit, "pause": scales.pause / 2, "lately": 20 * scales.shortest}
    age, gap, ago = (spans.get(span, np.inf) for span in (lane.age, lane.gap, lane.ago))
    weights, expected = (
        {item: (raters[item] + 3) ** -0.5 for item, _ in past[user]},
        defaultdict(int),
    )
    for back, (item, time) in enumerate(reversed(past[user])):
        mine = 20 * weights[item] * lane.fading**back / (1 + (past[user][-1][1] - time) / age)
        for theirs in past[:user] + past[user + 1 :]:
            for at in (at for at, (other, _) in enumerate(theirs) if other == item):
                shared = sum(weights.get(other, 0) for other, _ in theirs) - weights[item]
                for to, (other, moment) in enumerate(theirs):
                    if 0 < abs(to - at) <= REACH:
                        vote = mine * abs(to - at) ** -lane.falling
                        vote *= (lane.backwards if to < at else 1) * (4 * shared) ** lane.alike
                        vote /= 1 + abs(moment - theirs[at][1]) / gap + (now - moment) / ago
                        expected[other] += vote * (1 + raters[other]) ** -0.3
    found = columns(scorer, user, "sequence")[name]
    assert found.any()
    np.testing.assert_allclose(found, [expected[item] for item in range(ITEMS)], 1e-3, 1e-5)


def test_trends_are_decayed_counts():
    scorer = timed()
    found, now = columns(scorer, 0, "trend"), scorer.community.clock.now
    items, times = np.concatenate(histories(scorer)).T
    for k, half_life in enumerate(scorer.scales.half_lives):
        expected = 5 * np.bincount(items, 0.5 ** ((now - times) / half_life))
        np.testing.assert_allclose(found[f"count_{k}"], expected, 1e-4, 1e-8)
    ages = np.bincount(items, (now - times) / scorer.scales.shortest)
    np.testing.assert_allclose(found["age"], (ages + 10) / (np.bincount(items) + 0.1), 1e-4)


def test_a_row_dated_ahead_and_then_retracted_leaves_no_trace_in_the_trend(tmp_path):
    rows = log()
    stray = {"user": "stray", "item": "i0", "time": START + timedelta(900)}
    plain, rec = hf.fit(rows[:-100], threads=1), hf.fit(rows[:-100], threads=1)
    rec.update([stray])
    rec.save(tmp_path / "site.heedful")
    rec = hf.load(tmp_path / "site.heedful")
    for each in plain, rec:
        each.update(rows[-100:])
    rec.update([stray | {"event": "retract"}])
    ours, theirs = (columns(each._state.scorer, 0, "trend") for each in (rec, plain))
    for name in ours.keys() - {"leading"}:
        np.testing.assert_allclose(ours[name], theirs[name], 1e-5, 1e-6)


def test_repeats_count_and_fade_the_persons_own_events():
    scorer = timed(repeats=True)
    past, now = histories(scorer), scorer.community.clock.now
    user = max(range(USERS), key=lambda user: len(past[user]) - len(dict(past[user])))
    found, (items, times) = columns(scorer, user, "repeats"), np.transpose(past[user])
    counts, ages = np.bincount(items, minlength=ITEMS), (now - times) / scorer.scales.pause
    assert counts.max() > 1
    assert found["events"].tolist() == counts.tolist()
    assert found["seen"].tolist() == (counts > 0).tolist()
    assert found["latest"].nonzero()[0].tolist() == [items[-1]]
    np.testing.assert_allclose(found["faded"], np.bincount(items, 4 / (1 + ages / 2), ITEMS), 1e-5)
    for item, place in {item: place for place, item in enumerate(items)}.items():
        assert found["places"][item] == len(items) - 1 - place


def unit_vectors(scorer):
    vectors = widened(scorer.taste.arrays["traits"][: len(scorer.community.items)])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_recent_taste_is_the_cosine_with_a_faded_mean():
    scorer = timed()
    vectors, own = unit_vectors(scorer), [item for item, _ in histories(scorer)[3][::-1][:20]]
    mean = 0.7 ** np.arange(len(own)) @ vectors[own]
    expected = vectors @ mean / np.linalg.norm(mean)
    np.testing.assert_allclose(columns(scorer, 3, "recent_taste")["latest"], expected, atol=1e-4)


def test_dislikes_weigh_the_nearness_to_what_is_hated_against_what_is_liked():
    rows = log().drop("time")
    rows = rows.with_columns(rating=np.random.default_rng(0).choice([1, 5], len(rows)))
    scorer = hf.fit(rows, threads=1)._state.scorer
    query, vectors = scorer.community.query(3), unit_vectors(scorer)[:, 1:]
    hated, liked = (query.items[query.values == stars] for stars in (1, 5))
    near, dear = (vectors @ vectors[own].sum(0) for own in (hated, liked))
    steep = (1 + 10 * (len(hated) / len(query.items)) ** 2) / np.sqrt(len(hated))
    expected = steep * (near - dear.clip(0)).clip(0)
    assert expected.any()
    np.testing.assert_allclose(columns(scorer, 3, "dislikes")["nearness"], expected, atol=1e-3)


def test_endings_count_the_last_places_of_histories():
    rows = log().select("user", "item", step=pl.int_range(pl.len()).over("user"))
    rec = hf.fit(rows[:-100], threads=1)
    rec.update(rows[-100:])
    found, past = columns(rec._state.scorer, 0, "endings"), histories(rec._state.scorer)
    for depth in 1, 3, 8:
        counts = Counter(item for own in past for item, _ in own[-depth:])
        assert found[f"last_{depth}"].tolist() == [counts[item] for item in range(ITEMS)]


def test_an_attributes_lift_is_the_persons_share_of_it_over_everyones():
    rows, kinds = log().drop("time"), np.arange(ITEMS) % 5
    items = pl.DataFrame(
        {"item": [f"i{n}" for n in range(ITEMS)], "kind": [*map("k{}".format, kinds)]}
    )
    scorer = hf.fit(rows, items=items, threads=1)._state.scorer
    community = scorer.community
    kinds = kinds[[int(text[1:]) for text in community.items.texts]]
    shares = np.bincount(kinds, community.raters.degrees()) / len(rows)
    own = np.bincount(kinds[community.query(3).items], minlength=5)
    expected = np.log((own / shares + 5) / (own.sum() + 5))[kinds]
    np.testing.assert_allclose(columns(scorer, 3, "attributes")["lift"], expected, atol=1e-4)


def test_a_timed_sites_lists_survive_a_save_and_any_number_of_threads(tmp_path):
    rows = log(repeats=True)
    one, many = (hf.fit(rows[:-100], threads=threads) for threads in (1, 3))
    for rec in one, many:
        rec.update(rows[-100:-50])
    many.save(tmp_path / "site.heedful")
    many = hf.load(tmp_path / "site.heedful")
    assert many.recommend(repeats=True).equals(one.recommend(repeats=True))
    for rec in one, many:
        rec.update(rows[-50:])
    assert many.recommend().equals(one.recommend())
