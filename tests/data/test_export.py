import csv
import io

import polars as pl
import pytest

from heedful import HeedfulError
from heedful.data.io.export import write_csv_rows, write_table

BATCHES = [
    pl.DataFrame({"user": ["007", "7"], "score": [1.5, -2.0], "title": ['12" pizza', "a,\nb"]}),
    pl.DataFrame({"user": ["李"], "score": [0.0], "title": ["<script>"]}),
]
READERS = {
    "csv": lambda path: pl.read_csv(path, schema=BATCHES[0].schema),
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
}


@pytest.mark.parametrize("suffix", READERS)
def test_batches_read_back_as_one_table(tmp_path, suffix):
    path = tmp_path / f"lists.{suffix}"
    write_table(iter(BATCHES), path)
    assert READERS[suffix](path).equals(pl.concat(BATCHES))


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("failure", [KeyboardInterrupt, HeedfulError])
def test_a_failure_between_batches_leaves_the_old_file(tmp_path, suffix, failure):
    def batches():
        yield BATCHES[0]
        raise failure("no more")

    path = tmp_path / f"lists.{suffix}"
    path.write_text("old")
    with pytest.raises(failure):
        write_table(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("column", "text", "written"),
    [
        ("title", "=1+1", "'=1+1"),
        ("title", "\t=1+1", "'\t=1+1"),
        ("title", "@home", "'@home"),
        ("title", "-2+3", "'-2+3"),
        ("title", "-5", "-5"),
        ("title", "-5\n", "'-5\n"),
        ("title", 'a,"b"\rc', 'a,"b"\rc'),
        ("title", "a\x1b[2Jb", "a\ufffd[2Jb"),
        ("item", "=1+1", "'=1+1"),
        ("item", "@SUM(A1)", "'@SUM(A1)"),
        ("user", "@ann", "@ann"),
        ("user", "-x7_Q", "-x7_Q"),
    ],
)
def test_csv_cells_stay_text(tmp_path, column, text, written):
    path = tmp_path / "lists.csv"
    write_table([pl.DataFrame({column: [text, "plain", None], "rank": [1, 2, 3]})], path)
    with open(path, newline="", encoding="utf-8") as file:
        assert [row[column] for row in csv.DictReader(file)] == [written, "plain", ""]
    write_csv_rows([column, "rank"], [(text, 1), ("plain", 2), (None, 3)], few := io.BytesIO())
    assert few.getvalue() == path.read_bytes()


def test_an_unknown_extension_names_the_known_ones(tmp_path):
    with pytest.raises(HeedfulError, match=r"\.csv, \.parquet or \.jsonl"):
        write_table(BATCHES, tmp_path / "lists.xls")
