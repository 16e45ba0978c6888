import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import heedful as hf
from heedful.service.outcomes.arms import arm_of
from heedful.service.outcomes.comparison import Tally, conclusion, differences
from heedful.studies.intervals import mean_interval
from tests.cli.running import run
from tests.service.running import event, rating

NOON = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)


def days_ago(days):
    return (NOON - timedelta(days)).isoformat()


def showing(user, chosen=None, **more):
    return event("choice", user=user, shown=["s1", "s2"], chosen=chosen, **more)


def purchase(user, word="purchase", **more):
    return event("action", user=user, item="s7", event=word, **more)


def counts(rows):
    return {r["arm"]: (r["people"], r["lists"], r["clicks"], r["purchases"]) for r in rows}


def test_a_holdback_is_a_stable_share_that_only_grows():
    people = [f"p{n}" for n in range(20_000)]
    tenth, third = ({p for p in people if arm_of(p, share) == "holdback"} for share in (0.1, 0.3))
    assert len(tenth) == pytest.approx(2000, abs=130)
    assert len(third) == pytest.approx(6000, abs=200)
    assert tenth < third


def test_those_held_back_get_the_trending_list_and_count_in_its_arm(serve, stays):
    service, rec = serve(stays, holdback=0.5), hf.load(stays)
    people = rec.plain.people()[:12]
    answers = {user: service.read("recommendations", user=user) for user in people}
    held = [user for user in people if answers[user]["arm"] == "holdback"]
    assert 0 < len(held) < len(people)
    for user, answer in answers.items():
        made = rec.plain.trending(user=user) if user in held else rec.plain.recommend(user)
        assert answer["items"] == made.records()
    assert service.ask("recommendations", guest={})["arm"] == "guests"
    assert (service.worker.store.head().position, service.read("outcomes")["arms"]) == (0, [])

    service.tell(*(showing(user, list=answers[user]["list"]) for user in people[:6]))
    service.tell(*(showing(user) for user in people[6:]))
    lists = {arm["arm"]: arm["lists"] for arm in service.read("outcomes")["arms"]}
    assert lists == {"holdback": len(held), "heedful": len(people) - len(held)}

    service.tell(event("dislike", user=held[0], item="h1"))
    ranked = service.ask("rank", user=held[0], items=["h1", "h2", "h3"])["items"]
    assert ranked == service.ask("rank", user="nobody at all", items=["h2", "h3"])["items"]


def test_showings_clicks_and_later_purchases_are_counted_once(serve, plays, db, tmp_path):
    service, database = serve(plays, db), ["--db", db] if db else []
    mail = [showing(user, list="mail", time=days_ago(10)) for user in ("a", "b", "c")]
    service.tell(*mail)
    service.tell(*mail, showing("a", "s1", list="mail", time=days_ago(9)))
    service.tell(showing("a", ["s1", "s2"], list="mail"), showing("a", list="mail"))
    service.tell(showing("b", "s2", arm="ours", time=days_ago(8)), showing("d", arm="ours"))
    service.tell(
        purchase("a", time=days_ago(11)),  # Before any list.
        purchase("a", "Order completed", time=days_ago(9)),
        purchase("a", "view", time=days_ago(9)),
        purchase("b", time=days_ago(7)),  # The last list that b saw was the caller's.
        purchase("c", time=days_ago(2)),  # Over a week later.
        purchase("stranger"),
    )
    expected = {"heedful": (3, 3, 1, 1), "ours": (2, 2, 1, 1)}
    report = service.read("outcomes")
    assert counts(report["arms"]) == expected
    assert "too early" in report["conclusion"]
    on = {n: [r for r in report["by_day"] if r["day"] == days_ago(n)[:10]] for n in (10, 9)}
    assert counts(on[10]) == {"heedful": (3, 3, 1, 0)}
    assert counts(on[9]) == {"heedful": (0, 0, 0, 1)}
    assert counts(service.read("outcomes", days=5)["arms"]) == {"ours": (1, 1, 0, 0)}
    assert 'heedful_outcome_lists{arm="heedful",days="28"} 3.0' in service.get("/metrics").text

    service.stop()
    run("refit", plays, *database)
    run("prune", plays, "--older-than", 0, *database)
    service = serve(plays, db, holdback=1.0)
    assert service.worker.store.head().pruned > 10
    assert service.tell(*mail)["duplicates"] == 3
    assert counts(service.read("outcomes")["arms"]) == expected
    service.erase("b")
    left = {"heedful": (2, 2, 1, 1), "ours": (1, 1, 0, 0)}
    assert counts(service.read("outcomes")["arms"]) == left

    run("backup", plays, "-o", tmp_path / "backup", *database)
    run("restore", tmp_path / "backup", "-o", tmp_path / "other.heedful")
    assert counts(serve(tmp_path / "other.heedful").read("outcomes")["arms"]) == left


def test_the_service_finds_a_planted_lift_with_intervals_by_person(serve, plays):
    service, random = serve(plays), np.random.default_rng(0)
    who = np.arange(200).repeat(random.integers(1, 9, 200))
    ours = who % 2 == 1
    clicked = random.random(len(who)) < random.beta(1, 2, 200)[who] * np.where(ours, 0.4, 1)
    service.tell(
        *(
            showing(f"p{person}", "s1" if click else None, arm="ours" if own else None)
            for person, own, click in zip(who.tolist(), ours, clicked, strict=True)
        )
    )
    report = service.read("outcomes")
    [found] = report["differences"]
    assert found["lift"]["mean"] == pytest.approx(clicked[~ours].mean() / clicked[ours].mean() - 1)
    assert report["real"]
    assert report["conclusion"].startswith("The difference is real: heedful has")
    rate = next(arm["click_rate"] for arm in report["arms"] if arm["arm"] == "heedful")
    mean, low, high = mean_interval(clicked[~ours].astype(float), who[~ours])
    assert rate["mean"] == pytest.approx(mean)
    assert rate["high"] - rate["low"] == pytest.approx(high - low, rel=0.03)


def generated_arms(random, people, share, lift=1.0, both=False):
    """Some people come far more often than others, and some click far more readily."""
    lists, keenness = np.ceil(random.lognormal(0.7, 1, people)), random.beta(0.6, 3, people)
    lists = lists.astype(int)
    held = random.binomial(lists, share) if both else lists * (random.random(people) < share)
    arms = {}
    for name, shown, factor in ("heedful", lists - held, lift), ("holdback", held, 1):
        clicks = random.binomial(shown, np.minimum(keenness * factor, 1))
        arms[name] = Tally(shown, clicks, random.binomial(clicks, 0.2), np.ones(people, int))
    return arms


@pytest.mark.parametrize(
    ("people", "share", "both"), [(400, 0.5, False), (3000, 0.1, False), (400, 0.5, True)]
)
def test_equal_arms_are_called_different_in_about_one_run_of_twenty(people, share, both):
    random = np.random.default_rng(1)
    runs = [differences(generated_arms(random, people, share, both=both)) for _ in range(800)]
    assert all(runs)
    assert 0.03 <= np.mean([any(each.real for each in run) for run in runs]) <= 0.07


def test_a_lift_of_a_third_is_nearly_always_found():
    random = np.random.default_rng(2)
    found = [differences(generated_arms(random, 4000, 0.5, 4 / 3))[0] for _ in range(100)]
    assert sum(each.lift.above_zero for each in found) >= 95


def test_one_keen_person_proves_nothing_but_an_arm_with_no_clicks_is_found_out():
    def arms(*rows):
        lists, clicks, others, weights = np.array(rows).T
        none = np.zeros_like(lists)
        return {"a": Tally(lists, clicks, none, weights), "b": Tally(others, none, none, weights)}

    keen = arms((500, 500, 0, 1), (5, 0, 0, 99), (0, 0, 5, 100))
    fair = arms((5, 2, 0, 100), (0, 0, 5, 100))
    keen["b"] = keen["b"]._replace(clicks=np.array([0, 0, 1]))
    assert conclusion(keen, differences(keen)).startswith("No difference is real yet")
    assert conclusion(fair, differences(fair)).startswith("The difference is real: a has")


def test_the_metrics_and_the_model_tell_of_its_age(serve, plays):
    service = serve(plays)
    service.tell(rating("a", "s1"), rating("a", "s2"))
    refits = service.read("model")["refits"]
    assert refits["events_since_fit"] == 2
    assert refits["fitted_at"] + refits["age_seconds"] <= time.time()
    text = service.get("/metrics").text
    assert "heedful_events_since_fit 2.0" in text
    assert "heedful_model_age_seconds " in text
    assert 'heedful_refits_total{outcome="failed"} 0.0' in text
