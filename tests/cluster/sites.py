"""A cluster of processes on loopback, and ratings in Parquet parts for it to read."""

import logging
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.data.io.writing import tables


@contextmanager
def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    with (
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def write_parts(frame, folder, count):
    folder.mkdir()
    cuts = np.linspace(0, len(frame), count + 1).astype(int)
    for number in range(count):
        frame[cuts[number] : cuts[number + 1]].write_parquet(folder / f"part-{number}.parquet")
    return folder


def write_site(folder):
    frames = tables(hf.generate(3000, 800, 120_000, 20_000, seed=1, times=True))
    ratings = frames["ratings"].sample(fraction=1, shuffle=True, seed=0)
    frames["follows"].write_parquet(folder / "follows.parquet")
    prices = np.random.default_rng(0).integers(10, 300, 810)
    pl.DataFrame({"item": np.arange(810), "price": prices}).write_csv(folder / "items.csv")
    return {
        "ratings": write_parts(ratings, folder / "ratings", 5),
        "follows": folder / "follows.parquet",
        "items": folder / "items.csv",
    }


def fit_tables(tables, model, **options):
    others = {name: path for name, path in tables.items() if name != "ratings"}
    return hf.fit(tables["ratings"], model, **others, **options)


def assert_same_fit(first, second):
    """To the last bit."""
    one, other = first._state.scorer.fitted(), second._state.scorer.fitted()
    assert one.facts == other.facts
    assert one.arrays.keys() == other.arrays.keys()
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(array, other.arrays[name], err_msg=name)
