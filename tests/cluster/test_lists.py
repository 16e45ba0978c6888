import os
import signal

import polars as pl
import pytest

import heedful as hf
from tests.recommender import town


@pytest.fixture(scope="module")
def recommender(data):
    return hf.fit(data, hf.HTPF(iterations=5))


def test_workers_write_parts_that_replace_earlier_ones(client, recommender, tmp_path):
    folder = tmp_path / "lists.parquet"
    recommender.write_lists(folder)
    recommender.write_lists(folder, n=3, cluster=client)
    assert len(list(folder.iterdir())) > 1
    assert pl.read_parquet(folder).equals(recommender.recommend(n=3))
    recommender.write_lists(folder, ["7"], cluster=client)
    assert pl.read_parquet(folder).equals(recommender.recommend(["7"]))
    assert list(tmp_path.iterdir()) == [folder]


def test_other_formats_are_one_file(client, recommender, tmp_path):
    recommender.write_lists(tmp_path / "spread.csv", cluster=client)
    recommender.write_lists(tmp_path / "alone.csv")
    assert (tmp_path / "spread.csv").read_text() == (tmp_path / "alone.csv").read_text()


def test_a_folder_of_other_files_is_never_replaced(client, recommender, tables):
    before = sorted(tables["ratings"].iterdir())
    with pytest.raises(hf.HeedfulError, match="holds other files"):
        recommender.write_lists(tables["ratings"], cluster=client)
    assert sorted(tables["ratings"].iterdir()) == before


def test_a_failure_leaves_the_earlier_lists_whole(client, recommender, tmp_path):
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    recommender.write_lists(tmp_path / "lists", n=2, cluster=client)
    with pytest.raises(KeyboardInterrupt):
        recommender.write_lists(tmp_path / "lists", progress=interrupt, cluster=client)
    with pytest.raises(hf.HeedfulError, match="colour"):
        recommender.write_lists(tmp_path / "lists", where="colour=red", cluster=client)
    assert pl.read_parquet(tmp_path / "lists").equals(recommender.recommend(n=2))
    assert [path.name for path in tmp_path.iterdir()] == ["lists"]


def test_filters_profiles_guests_and_updates_all_reach_the_workers(client):
    recommender = hf.fit(hf.read(*town._tables()), hf.HTPF(iterations=5))
    recommender.update(ratings=[("new", "i3", 5, 1_700_000_000)])
    recommender.observe("chooser", ["i1", "i2", "i3"], "i2")
    recommender.forget("u5")
    request = {"n": 4, "where": "price<=250", "exclude": ["i7"], "offset": 2}
    assert recommender.recommend(**request, cluster=client).equals(recommender.recommend(**request))
    people = ["u9", "nobody", hf.Guest({"i4": 5}), "lurker", "u2", "u9"]
    assert recommender.recommend(people, cluster=client).equals(recommender.recommend(people))
    assert recommender.recommend([], cluster=client).equals(recommender.recommend([]))


def test_a_killed_worker_loses_and_doubles_no_list(client, recommender, tmp_path):
    victims = [min(client.run(os.getpid).values())]

    def kill(stage, done, total):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    recommender.write_lists(tmp_path / "lists", progress=kill, cluster=client)
    assert pl.read_parquet(tmp_path / "lists").equals(recommender.recommend())
    client.wait_for_workers(2, timeout=120)


def test_an_evaluation_equals_one_machines(client, data):
    models, options = [hf.Popular(), hf.HTPF(iterations=5)], {"controls": True, "ndcg_users": 50}
    spread = hf.evaluate(data, models, 2, cluster=client, **options)
    alone = hf.evaluate(data, models, 2, **options)
    costs = pl.selectors.ends_with("seconds", "MB")
    assert len(spread.summary) == 4
    assert spread.summary.drop(costs).equals(alone.summary.drop(costs))
    assert spread.by_activity.equals(alone.by_activity)
