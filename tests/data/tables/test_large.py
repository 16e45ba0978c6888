"""Files big enough for threads and the fast paths, checked against the csv module."""

import csv
import io
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.data.io.ratings import read_ratings
from heedful.data.tables import delimited
from tests.data.plain import refusal

COUNT = 40_000


@pytest.fixture(autouse=True, params=[1, 5])
def small_parts(monkeypatch, request):
    monkeypatch.setattr(delimited, "_PART_BYTES", 2**14)
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 2**11)
    monkeypatch.setattr(delimited, "Executor", lambda threads: Executor(request.param))


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    users, items, values, times = random.integers(0, [3000, 9000, 5, 10**9], (COUNT, 4)).T.tolist()
    return [
        [str(user), "é" * (item % 13) + str(item), str(value), str(10**9 + time)]
        for user, item, value, time in zip(users, items, values, times, strict=True)
    ]


def check(source, rows):
    ratings = read_ratings(source)
    found = (ratings.users.tolist(), ratings.items.tolist(), ratings.values, ratings.times)
    users, items, values, times, *_ = zip(*rows, strict=True)
    assert found[:2] == (list(users), list(items))
    assert found[2].tolist() == list(map(float, values))
    assert found[3].tolist() == [int(time) * 10**6 for time in times]


def text(rows, header=("user", "item", "rating", "time"), **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows([header, *rows])
    return buffer.getvalue()


@pytest.mark.parametrize(
    "dialect",
    [
        {"lineterminator": "\n"},
        {"lineterminator": "\r\n", "delimiter": "\t"},
        {"lineterminator": "\r", "delimiter": ";"},
        {"lineterminator": "\n", "delimiter": " "},
        {"quoting": csv.QUOTE_ALL},
    ],
)
def test_every_row_comes_back_in_order(write, rows, dialect):
    check(write(text(rows, **dialect)), rows)


def test_odd_rows_among_plain_ones_change_nothing(write, rows):
    lines = text(rows, lineterminator="\n").split("\n")
    changes = ["{}\n\n,,,", " {}", "{},", "{}\r", '"",,"",\n{}']
    for at in range(100, COUNT, 997):
        lines[at] = changes[at % 5].format(lines[at])
    check(write("\n".join(lines).strip()), rows)


def test_a_thread_that_starts_inside_a_quoted_cell_does_no_harm(write, rows):
    noted = [[*row, "x\n" + "1,2,3,1000000000,y\n" * 40] for row in rows[:1500]]
    check(write(text(noted, ("user", "item", "rating", "time", "review"))), noted)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S"])
def test_dates_are_read_by_either_path(write, rows, spelling):
    rows = rows[:4000]
    dated = [
        [*row[:3], datetime.fromtimestamp(int(row[3]), UTC).strftime(spelling)] for row in rows
    ]
    check(write(text(dated)), rows)


@pytest.mark.parametrize("bad", ["7,h1,four,1", "7,h1,4", "7,h1,4,1,1", "7,h1,4,soon", ",h1,4,1"])
def test_the_first_fault_is_named_by_its_line(write, rows, bad):
    lines = text(rows).split("\r\n")
    lines[30_000] = lines[39_000] = bad
    assert refusal(hf.read, write("\r\n".join(lines))).startswith("t.csv, line 30001: ")


@pytest.mark.parametrize(("bad", "words"), [(b"Zo\xeb", "--encoding"), (b"a\0b", "NUL")])
def test_a_late_byte_that_is_not_text_is_named_by_its_line(write, rows, bad, words):
    message = refusal(hf.read, write(text(rows).encode() + bad + b",h1,4,1"))
    assert message.startswith(f"t.csv, line {COUNT + 2}: ")
    assert words in message


@pytest.mark.parametrize("small_parts", [1], indirect=True)
@pytest.mark.parametrize("ids", [pl.Int64, pl.UInt16, pl.Float64, pl.String, pl.Categorical])
def test_long_frames_read_like_the_file(rows, ids):
    frame = pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row")
    frame = frame.cast({"user": ids, "rating": pl.Float32, "time": pl.Int64})
    check(frame, rows)
    check(pd.DataFrame(frame.to_pandas()), rows)
    holed = frame.with_columns(pl.when(pl.int_range(COUNT) != 1234).then("user").alias("user"))
    assert "row 1235: the user is empty" in refusal(hf.read, holed)
    assert "row 1235: the user is empty" in refusal(hf.read, holed.to_pandas())


@pytest.mark.parametrize("small_parts", [1], indirect=True)
def test_a_long_column_of_dates_as_text_is_read_in_bulk(rows):
    frame = pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row")
    check(frame, rows)
    check(frame.with_columns(pl.from_epoch(pl.col("time").cast(int)).dt.to_string()), rows)


def test_text_ids_whose_hashes_collide_stay_apart(monkeypatch):
    whole = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda s, seed: whole(s, seed) % (2**62 if seed else 9))
    users = [f"u{row % 700}" for row in range(3000)]
    assert read_ratings(pl.DataFrame({"user": users, "item": "a"})).users.tolist() == users
