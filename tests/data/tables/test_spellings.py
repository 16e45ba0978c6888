"""Numbers, prices, booleans and times as people write them."""

import io
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import heedful as hf
from heedful.data.io.items import read_catalogue
from heedful.data.io.ratings import read_ratings
from heedful.data.tables.stamps import ISO, OTHER, read_stamps
from tests.data.plain import refusal


def column(cells, separator=",", **options):
    rows = [("item", "price"), *((f"h{at}", f'"{cell}"') for at, cell in enumerate(cells))]
    catalogue = read_catalogue(io.StringIO("\n".join(map(separator.join, rows))), **options)[1]
    return [catalogue.attributes["price"].value(row) for row in range(len(cells))]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,250.00", "$80", "12,5", ""], [1250, 80, 12.5, None]),
        (["1.250,50 €", "1.250 €", "N/A"], [1250.5, 1250, None]),
        (["1,250", "980"], [1250, 980]),
        (["1,250", "9,5"], [1.25, 9.5]),
        (["1.250", "980"], [1.25, 980]),
        (["1 250,5", "1\u00a0250", "1'250.5", "1,23,456.5"], [1250.5, 1250, 1250.5, 123456.5]),
        (["USD 12", "(3.5)", "−2", "+4", ".5", "1e3", "１２"], [12, -3.5, -2, 4, 0.5, 1000, 12]),
        (["2.5 km", "12km"], [2.5, 12]),
        (["95%", "0,125 %"], [95, 0.125]),
        (["Yes", "no", "TRUE", "f", "1", "0", "NA"], [True, False, True, False, True, False, None]),
    ],
)
def test_usual_spellings_are_read(cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    ("cells", "separator", "words"),
    [
        (["980", "1.250"], ";", 'line 3: price "1.250" could be 1.25 or 1250'),
        (["980", "1,250"], "\t", "--decimal"),
        (["1.5", "2,5", "1,250"], ",", "--decimal"),
        (["$5", "€5"], ",", "another unit"),
        (["5", "6", "call us"], ",", 'line 4: price "call us" is not a number'),
        (["5", "-inf"], ",", "not a finite number"),
    ],
)
def test_a_doubtful_number_is_refused(cells, separator, words):
    assert words in refusal(column, cells, separator)


def test_the_decimal_mark_can_be_given():
    assert column(["1.250"], ";", decimal=",") == [1250]
    assert column(["1.250"], ";", decimal=".") == [1.25]
    assert "decimal mark" in refusal(column, ["1.5"], decimal=",")


def test_decimals_from_a_database_are_numbers_and_ids():
    frame = pl.DataFrame({"user": [Decimal(7)], "item": ["a"], "rating": [Decimal("4.5")]})
    ratings = read_ratings(frame)
    assert (ratings.users.texts, ratings.values.tolist()) == (["7"], [4.5])


def times(cells, **options):
    table = {"user": ["ann"] * len(cells), "item": ["h1"] * len(cells), "time": cells}
    return read_ratings(table, **options).times.tolist()


EVENING = int(datetime(2024, 1, 31, 18, 30, tzinfo=UTC).timestamp())
MIDNIGHT = EVENING - 66_600


@pytest.mark.parametrize(
    "cell",
    [
        *(EVENING * unit for unit in (1, 10**3, 10**6, 10**9)),
        *(f"{EVENING}{end}" for end in ("", "000", ".0")),
        float(EVENING),
        "2024-01-31 18:30",
        "2024-01-31T18:30:00Z",
        "2024-01-31T20:30:00.000+02:00",
        "2024-01-31 18:30:00 UTC",
        "2024/1/31 18:30",
        "31/01/2024 18:30:00",
        "31.01.24 18:30",
        "1/31/2024 6:30 PM",
        "31-Jan-2024 18:30",
        "January 31st, 2024 at 6:30 p.m.",
        "Wed, 31 Jan 2024 13:30:00 -0500",
        "Wed Jan 31 18:30:00 +0000 2024",
        "45322.7708333",
        datetime(2024, 1, 31, 18, 30),
        datetime(2024, 1, 31, 19, 30, tzinfo=timezone(timedelta(hours=1))),
    ],
)
def test_a_moment_is_the_same_however_it_is_written(cell):
    assert times([cell]) == [EVENING * 10**6]


@pytest.mark.parametrize("cell", ["2024-01-31", "20240131", 20240131, "45322", date(2024, 1, 31)])
def test_a_day_starts_at_midnight(cell):
    assert times([cell]) == [MIDNIGHT * 10**6]


def test_counts_and_dates_can_share_a_column():
    assert times([EVENING, "2024-01-31 18:30"]) == [EVENING * 10**6] * 2
    assert 'time "5" is not a date' in refusal(times, ["2024-01-31", "5"])


def test_time_zones_in_frames_are_kept_to():
    local = pd.Series(pd.to_datetime(["2024-01-31 19:30"])).dt.tz_localize("Europe/Oslo")
    assert times(local) == times(pl.from_pandas(local)) == [EVENING * 10**6]


def test_one_date_order_holds_for_a_whole_column():
    february, january = times(["2024-02-01", "2024-01-02"])
    assert times(["01/02/2024", "31/01/2024"])[0] == february
    assert times(["01/02/2024", "01/31/2024"])[0] == january
    assert times(["01/02/2024"], dates="mdy") == [january]
    assert 'row 2: time "01/02/2024" could have' in refusal(times, ["02/02/2024", "01/02/2024"])
    assert "another order" in refusal(times, ["31/01/2024", "01/31/2024"])
    assert "order dmy" in refusal(times, ["01/31/2024"], dates="dmy")


@pytest.mark.parametrize("cell", ["soon", "2024-02-30", "2024-01-31 25:00", "10:30", "1/2/3/4"])
def test_what_is_no_time_is_refused(cell):
    assert f'row 2: time "{cell}" is not a date' in refusal(times, ["2024-01-01", cell])


def test_a_row_with_no_time_is_the_earliest_and_is_reported():
    data = hf.read([("ann", "h1", 5, EVENING), ("ann", "h1", 1, None)])
    assert data.ratings.values.tolist() == [5]
    assert "1 row with no time" in str(data.report)


def stamp(text):
    stamps, buffer = np.empty(1, np.int64), np.frombuffer(text.encode(), np.uint8)
    return read_stamps(buffer, np.array([[0, len(text)]]), stamps), int(stamps[0])


@given(
    st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)),
    st.none() | st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes))),
    st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]),
    st.sampled_from("T "),
)
def test_the_compiled_iso_reader_agrees_with_python(moment, zone, detail, between):
    text = moment.replace(tzinfo=zone).isoformat(between, detail)
    wanted = datetime.fromisoformat(text).replace(tzinfo=zone or UTC)
    micros = (wanted - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    assert stamp(text) == (ISO, micros)


@pytest.mark.parametrize(
    "text", ["2023-02-29", "2024-13-01", "2024-01-01 24:00", "2024-01-01x", "12.5", "2024-01-01-05"]
)
def test_the_compiled_reader_leaves_other_spellings_alone(text):
    assert stamp(text)[0] == OTHER
