import gc
import os
import signal
import time
import tracemalloc

import polars as pl
import pytest

import heedful as hf
from heedful.cluster import disk_copy, shards
from heedful.cluster.actors import Actors
from heedful.data.io.writing import tables as frames_of
from heedful.models.poisson import schedule
from tests.cluster.sites import assert_same_fit, fit_tables, local_cluster, write_parts

MODELS = [
    hf.HTPF(iterations=8),
    hf.HTPFAttention(iterations=5),
    hf.HPF(factors=40, iterations=3),
    hf.ALS(factors=32, iterations=3),
    hf.Blend(hf.ALS(factors=32, iterations=2), hf.HTPF(iterations=2)),
    hf.SPF(iterations=4, warm_up=2),
    hf.Popular(),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_a_fit_and_its_lists_equal_one_machines(client, tables, data, model):
    spread, alone = fit_tables(tables, model, cluster=client), hf.fit(data, model)
    assert_same_fit(spread, alone)
    assert spread.recommend(cluster=client).equals(alone.recommend())


def test_a_fit_stops_by_itself_where_one_machines_does(client, tables, data, monkeypatch):
    for name, value in ("_CHECK_EVERY", 2), ("_FEWEST", 2), ("_SETTLED", 0.2), ("_MOST", 30):
        monkeypatch.setattr(schedule, name, value)
    spread = fit_tables(tables, hf.HPF(), cluster=client)
    assert_same_fit(spread, hf.fit(data, hf.HPF()))
    assert 2 < spread._state.scorer.facts["iterations"] < 30


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3], MODELS[5]], ids=lambda model: model.name)
def test_many_shards_change_nothing(client, tables, data, model, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ENTRIES", 25_000)
    spread = fit_tables(tables, model, cluster=client.scheduler.address)
    assert_same_fit(spread, hf.fit(data, model))


def test_data_in_memory_is_fitted_on_the_cluster_too(client, data):
    actors = []

    def count_actors(stage, done, total):
        actors.append(client.run(lambda dask_worker: len(dask_worker.state.actors)))

    spread = hf.fit(data, MODELS[0], progress=count_actors, cluster=client)
    assert_same_fit(spread, hf.fit(data, MODELS[0]))
    assert min(actors[0].values()) > 0


def test_three_ratings_are_enough(client, tmp_path):
    frame = pl.DataFrame({"user": ["a", "a", "b"], "item": ["x", "y", "x"], "rating": [5, 4, 3]})
    folder = write_parts(frame, tmp_path / "few", 5)
    for model in "htpf", "als":
        lists = hf.fit(folder, model, cluster=client).recommend(cluster=client)
        assert lists.equals(hf.fit(folder, model).recommend())


def test_the_recommender_outlives_the_cluster_and_leaves_nothing_on_it(
    client, tables, data, tmp_path
):
    spread, alone = fit_tables(tables, MODELS[0], cluster=client), hf.fit(data, MODELS[0])
    deadline = time.monotonic() + 20
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        assert time.monotonic() < deadline
    for name, recommender in ("spread", spread), ("alone", alone):
        recommender.update(ratings=[("newcomer", 5, 5, 1_900_000_000), (7, 9, 4, 1_900_000_000)])
        recommender.save(tmp_path / name)
    assert (tmp_path / "spread").read_bytes() == (tmp_path / "alone").read_bytes()


@pytest.mark.parametrize(
    ("model", "deaths", "step"),
    [(MODELS[3], 2, 2), (MODELS[5], 1, 3)],
    ids=["all", "one, with followee ratings"],
)
def test_killed_workers_cost_time_and_not_the_result(client, tables, data, model, deaths, step):
    client.wait_for_workers(2, timeout=120)
    victims, steps = dict(list(client.run(os.getpid).items())[:deaths]), []

    def kill(stage, done, total):
        steps.append(done)
        if len(steps) == step:
            for victim in victims.values():
                os.kill(victim, signal.SIGKILL)

    spread = fit_tables(tables, model, progress=kill, cluster=client)
    assert victims.keys().isdisjoint(client.nthreads())
    assert_same_fit(spread, hf.fit(data, model))
    client.wait_for_workers(2, timeout=120)


def _drop_copy(worker, key, dask_scheduler):
    """As Dask's active memory manager does."""
    dask_scheduler.request_remove_replicas(worker, [key], stimulus_id="drop")


def test_a_broadcast_outlasts_a_killed_worker_and_a_dropped_copy(client, tables, data, monkeypatch):
    victims, broadcast, calls = list(client.run(os.getpid).values()), Actors.broadcast, []

    def troubled(actors, tables):
        calls.append(len(actors.workers))
        if len(calls) == 4:
            os.kill(victims[0], signal.SIGKILL)
        futures = broadcast(actors, tables)
        if len(calls) == 2:
            client.run_on_scheduler(_drop_copy, actors.workers[0], futures[0].key)
            time.sleep(0.2)
        return futures

    monkeypatch.setattr(Actors, "broadcast", troubled)
    assert_same_fit(fit_tables(tables, MODELS[1], cluster=client), hf.fit(data, MODELS[1]))
    assert calls[0] == 2
    assert len(calls) > 3 * MODELS[1].iterations
    client.wait_for_workers(2, timeout=120)


def test_a_part_that_changed_is_not_read_again(client, tables, tmp_path):
    folder = write_parts(pl.read_parquet(tables["ratings"]), tmp_path / "ratings", 2)
    victims = client.run(os.getpid).values()

    def change_and_kill(stage, done, total):
        if done == 1:
            pl.read_parquet(folder).head(9).write_parquet(folder / "part-0.parquet")
            for victim in victims:
                os.kill(victim, signal.SIGKILL)

    with pytest.raises(hf.HeedfulError, match=r"part-0\.parquet changed while it was in use"):
        hf.fit(folder, hf.HPF(iterations=3), progress=change_and_kill, cluster=client)
    client.wait_for_workers(2, timeout=120)


def _ratings_held(dask_worker):
    """The bytes of the distinct buffers behind all the column numbers that a process holds."""
    import numpy as np

    from heedful.compute.sparse import Csr

    gc.collect()
    owners = {}
    for matrix in [one for one in gc.get_objects() if isinstance(one, Csr)]:
        owner = matrix.indices
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        owners[id(owner)] = owner.nbytes
    return sum(owners.values())


MANY = 2_000_000


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    ratings = frames_of(hf.generate(2000, 4000, MANY, popularity="flat"))["ratings"]
    shuffled = ratings.sample(fraction=1, shuffle=True, seed=0)
    return write_parts(shuffled, tmp_path_factory.mktemp("many") / "ratings", 8)


@pytest.mark.parametrize("kind", [hf.HPF, hf.SPF])
def test_the_client_never_holds_half_of_the_ratings(client, tables, many, monkeypatch, kind):
    monkeypatch.setattr(disk_copy, "FETCH_ENTRIES", 100_000)
    model = kind(factors=8, iterations=1)
    follows = pl.DataFrame({"user": range(2000), "target": [*range(1, 2000), 0]})
    hf.fit(tables["ratings"], model, cluster=client)  # What is imported is not counted.
    tracemalloc.start()
    hf.fit(many, model, follows=follows, cluster=client)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * MANY / 2


def test_each_of_four_workers_holds_about_a_quarter_of_the_ratings(many):
    held = {}
    with local_cluster(4) as client:
        model = hf.HPF(factors=8, iterations=1)
        hf.fit(many, model, None, lambda *_: held.update(client.run(_ratings_held)), cluster=client)
    # Each rating is held by its user and by its item, with a four-byte column number in each.
    shares = [size / (2 * 4 * MANY) for size in held.values()]
    assert len(shares) == 4
    assert 0.2 < min(shares) <= max(shares) < 0.35


def test_one_machine_resumes_what_a_cluster_began(client, tables, data, tmp_path):
    steps = []

    def interrupt(stage, done, total):
        if done == 5:
            raise KeyboardInterrupt

    options = {"checkpoint": tmp_path / "checkpoint", "checkpoint_every": 0}
    with pytest.raises(KeyboardInterrupt):
        fit_tables(tables, MODELS[0], progress=interrupt, cluster=client, **options)
    (tmp_path / "copy").write_bytes((tmp_path / "checkpoint").read_bytes())
    whole = hf.fit(data, MODELS[0])
    assert_same_fit(hf.fit(data, MODELS[0], None, lambda *a: steps.append(a[1]), **options), whole)
    assert steps[0] == 5
    resumed = fit_tables(tables, MODELS[0], cluster=client, checkpoint=tmp_path / "copy")
    assert_same_fit(resumed, whole)
