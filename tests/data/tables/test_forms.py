"""Every way of saving a table gives the same data."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile
from collections import namedtuple
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful as hf
from tests.data.plain import follows_of, ratings_of, refusal, times_of

ROWS = [("ann", "h1", 4.5), ("ann", "h2", 2.0), ("Zoë", "h1", 5.0), ("李", "007", 1.0)]
WANTED = {(user, item): value for user, item, value in ROWS}
NAMES = ["user", "item", "rating"]


def text(header="user,item,rating\n", row="{},{},{}\n"):
    return header + "".join(row.format(*cells, n=n) for n, cells in enumerate(ROWS, 1))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(top=0, left=0, **sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(top + at, left, row)
    return buffer.getvalue()


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
FILES = {
    "csv": text(),
    "tsv": text().replace(",", "\t"),
    "semicolons and decimal commas": text().replace(",", ";").replace(".", ","),
    "the same with no header": text("").replace(",", ";").replace(".", ","),
    "bars": text().replace(",", "|"),
    "aligned blanks": text("  user   item \trating\n", " {}   {}\t {} \n"),
    "blanks and decimal commas": text("", "{} {} {}\n").replace(".", ","),
    "no header": text(""),
    "pandas' numbers for names": text("0,1,2\n"),
    "the same with an index": text(",0,1,2\n", "{n},{},{},{}\n"),
    "remarks in the header": text("Guest [login],Hotel,Rating (1-5)\n"),
    "MovieLens": text("", "{}::{}::{}::97830076{n}\n"),
    "RecBole": text("user_id:token\titem_id:token\trating:float\n", "{}\t{}\t{}\n"),
    "Book-Crossing": text('"User-ID";"ISBN";"Book-Rating"\n', '"{}";"{}";"{}"\n'),
    "R's row names": text('"user" "item" "rating"\n', '"{n}" "{}" "{}" {}\n'),
    "comments": "# made by hand\n% 4 rows\n" + text("", "{} {} {}\n"),
    "byte-order mark": "\ufeff" + text(),
    "Windows line ends": text().replace("\n", "\r\n"),
    "old Mac line ends": text().replace("\n", "\r"),
    "no last line end": text().strip(),
    "title rows": "Ratings by user, all hotels\nExported,2024\n\n" + text(),
    "Excel's sep line": "sep=;\n" + text().replace(",", ";"),
    "blank rows": text(row="\n,,\n{},{},{}\n , ,\n"),
    "trailing separator": text("user,item,rating,\n", "{},{},{},\n"),
    "trailing separator on rows": text(row="{},{},{},\n"),
    "trailing separator, no header": text("", "{},{},{},\n"),
    "index column": text(",user,item,rating\n", "{n},{},{},{}\n"),
    "id column": text("id,user_id,product_id,stars\n", "{n},{},{},{}\n"),
    "extra and empty columns": text("user,,note,item,rating\n", '{},,"a, ""b""\nc",{},{}\n'),
    "reordered": text("Rating , Movie ID,USER_ID\n", "{2}, {1} ,{0}\n"),
    "decomposed accents": text().replace("ë", "e\u0308"),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "zip": zipped(ratings=text()),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
    "a JSON list": json.dumps(RECORDS, indent=2),
    "gzip of JSON Lines": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "Parquet": parquet(pl.DataFrame(RECORDS)),
    "xlsx": workbook(a=[NAMES, *ROWS]),
    "xlsx with no header": workbook(2, 1, a=ROWS),
    "xlsx with a title and notes": workbook(1, 1, notes=[["hi"]], a=[["Export"], [], NAMES, *ROWS]),
}
OBJECTS = {
    "Polars": lambda: pl.DataFrame(RECORDS),
    "lazy Polars": lambda: pl.LazyFrame(RECORDS),
    "pandas": lambda: pd.DataFrame(RECORDS),
    "pandas categories": lambda: pd.DataFrame(RECORDS).astype("category"),
    "pandas nullable types": lambda: pd.DataFrame(RECORDS).convert_dtypes(),
    "pandas with an index": lambda: pd.DataFrame(RECORDS).set_index(["user", "item"]),
    "pandas with no names": lambda: pd.DataFrame(ROWS),
    "Arrow": lambda: pa.Table.from_pylist(RECORDS),
    "dicts": lambda: RECORDS,
    "tuples": lambda: ROWS,
    "named tuples": lambda: [namedtuple("Row", "stars item user")(*row[::-1]) for row in ROWS],
    "an iterator": lambda: csv.reader(io.StringIO(text())),
    "columns": lambda: dict(zip(NAMES, zip(*ROWS, strict=True), strict=True)),
    "an open file": lambda: io.StringIO(text()),
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_reads_like_the_clean_one(write, form):
    data = hf.read(write(FILES[form], "r[1].data"))
    assert ratings_of(data) == WANTED
    assert str(data.feedback) == "stars out of 5, with halves"


@pytest.mark.parametrize("form", OBJECTS)
def test_an_object_reads_like_the_clean_file(form):
    assert ratings_of(hf.read(OBJECTS[form]())) == WANTED


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES["gzip"])))
    assert "only one table" in refusal(hf.read, "-", "-")
    assert ratings_of(hf.read(Path("-"))) == WANTED


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_another_encoding_must_be_named(write, encoding):
    path = write(text().encode(encoding))
    assert "--encoding" in refusal(hf.read, path)
    assert ratings_of(hf.read(path, encoding=encoding)) == WANTED


def test_a_sparse_matrix_keeps_its_numbers_and_its_stored_zeros(write):
    matrix = scipy.sparse.csr_array(([5.0, 0.0, 3.0], ([0, 0, 2], [1, 3, 1])))
    assert ratings_of(hf.read(matrix)) == {(0, 1): 5, (0, 3): 0, (2, 1): 3}
    scipy.io.mmwrite("m.mtx", matrix)
    assert ratings_of(hf.read("m.mtx")) == {("1", "2"): 5, ("1", "4"): 0, ("3", "2"): 3}


def test_a_folder_of_parquet_parts_is_one_table_in_part_order(tmp_path):
    for part, value in [(2, 1), (10, 5)]:
        rows = {"user": ["ann", f"u{part}"], "item": ["h1", "h1"], "rating": [value, 3]}
        pl.DataFrame(rows).write_parquet(tmp_path / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert ratings_of(hf.read(tmp_path)) == {("ann", "h1"): 5, ("u2", "h1"): 3, ("u10", "h1"): 3}
    pl.DataFrame({"other": [1]}).write_parquet(tmp_path / "part-11.parquet")
    assert "cannot be read as one table" in refusal(hf.read, tmp_path)


def test_a_workbook_keeps_numbers_and_dates_and_offers_a_sheet_for_each_table(write):
    moment = datetime(2024, 1, 2, 3, 4, 5)
    rows = [[*NAMES, "date"], [123456789012345, 7, 4.125, moment]]
    path = write(workbook(links=[["follower", "followee"], [123456789012345, 8]], ratings=rows))
    data = hf.read(path, follows=path)
    assert ratings_of(data) == {("123456789012345", "7"): 4.125}
    assert data.times.tolist() == [moment.replace(tzinfo=UTC).timestamp() * 1e6]
    assert follows_of(data) == {("123456789012345", "8")}
    assert '"a", "b" could each be meant' in refusal(hf.read, write(workbook(a=rows, b=rows)))


@pytest.mark.parametrize(
    "content",
    [
        "# Directed graph\n# Nodes: 2 Edges: 1\n# FromNodeId\tToNodeId\nann\tbob\n",
        "% asym unweighted\nann bob\n",
        "trustee,truster\nbob,ann\n",
        "userID\tfriendID\nann\tbob\n",
        "follower_id,user_id\nann,bob\n",
        "User ID;Following\nann;bob\n",
        " ann bob 1\n",
    ],
)
def test_follows_run_from_the_follower_whatever_the_names(write, content):
    assert follows_of(hf.read(ROWS, write(content))) == {("ann", "bob")}


def test_ids_that_look_like_names_are_rows(write):
    pairs = [("user1", "user2"), ("user2", "user3")]
    for follows in (pairs, pairs[::-1], write("user1,user2\nuser2,user3\n")):
        assert follows_of(hf.read([("user1", "h1")], follows)) == set(pairs)
    assert follows_of(hf.read(ROWS, write("user1,user2\nann,bob\n"))) == {("ann", "bob")}


def test_a_quote_inside_a_cell_is_text(write):
    titles = ['12" pizza', '"Weird Al" Yankovic', '"unclosed', 'ends"', "plain"]
    lines = [f"h{at}\t{title}\t1\n" for at, title in enumerate(titles)]
    data = hf.read([("ann", "h1")], items=write("id\tname\tsize\n" + "".join(lines)))
    assert data.catalogue.titles == titles


IDS = st.text(
    st.characters(categories=["Lu", "Ll", "Lo", "Nd"]) | st.sampled_from(",;:|\"' \t"), max_size=18
).map(lambda core: f"u{core}x")
TABLES = st.dictionaries(
    st.tuples(IDS, IDS),
    st.tuples(st.integers(1, 10).map(lambda n: n / 2), st.integers(10**9, 2 * 10**9)),
    min_size=1,
    max_size=8,
)


@settings(max_examples=150)
@given(
    TABLES,
    st.sampled_from([",", ";", "\t", "|", " ", "jsonl", "parquet", "xlsx"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(4)),
    st.booleans(),
)
def test_any_table_in_any_form_reads_back_equal(table, form, ending, quoting, order, packed):
    from unicodedata import normalize

    table = {tuple(normalize("NFC", text) for text in pair): rest for pair, rest in table.items()}
    rows = [[*NAMES, "time"], *([*pair, *rest] for pair, rest in table.items())]
    header, *body = rows = [[row[at] for at in order] for row in rows]
    records = [dict(zip(header, row, strict=True)) for row in body]
    if form == "jsonl":
        content = ending.join(json.dumps(r, ensure_ascii=False) for r in records).encode()
    elif form == "parquet":
        content = parquet(pl.DataFrame(records))
    elif form == "xlsx":
        content = workbook(a=rows)
    else:
        quoting = csv.QUOTE_ALL if form == " " else quoting
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=form, lineterminator=ending, quoting=quoting).writerows(rows)
        content = buffer.getvalue().encode()
    data = hf.read(io.BytesIO(gzip.compress(content) if packed else content))
    assert ratings_of(data) == {pair: value for pair, (value, _) in table.items()}
    assert times_of(data) == {pair: time * 10**6 for pair, (_, time) in table.items()}


PIECES = ["user", "item", "rating", "time", "id", "a", "7", "1.5", "é", *',,,;\t |:"\n\n\r#{}[']


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode) | st.binary())
def test_any_bytes_are_read_or_refused_clearly(content):
    for table in ("ratings", "follows", "items", "choices"):
        try:
            data = hf.read(**{"ratings": [("a", "7")], table: io.BytesIO(content)})
        except hf.HeedfulError:
            continue
        assert data.ratings.nnz
        assert np.isfinite(data.ratings.values).all()


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zip", "Parquet", "xlsx"])
def test_a_file_cut_short_is_refused(write, form):
    content = FILES[form]
    for size in range(12, len(content) - 1, len(content) // 7):
        assert "t.csv" in refusal(hf.read, write(content[:size]))
