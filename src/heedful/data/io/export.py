"""Writing frames as CSV, Parquet or JSON Lines, one batch at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, BinaryIO

lazy import polars as pl
lazy from polars.io.plugins import register_io_source

from heedful.errors import HeedfulError
from heedful.files import PathLike, check_writable, replacing

type Frames = Iterable[pl.DataFrame]

_ID_COLUMNS = {"user", "item", "target"}
# The reader takes one apostrophe off again, so a cell that starts with its own gets one more.
_FORMULA = r"^'*\s*[=+\-@]"
_NUMBER = r"[+-]?[0-9]+(\.[0-9]+)?"
_HANDLE = r"[+\-@][\w.\-]*"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


def check_table_path(path: PathLike) -> None:
    """Raise now if `write_table` could not write here."""
    _writer(path)
    check_writable(path)


def write_table(frames: Frames, path: PathLike) -> None:
    """Write one or more frames with the same columns, in the format of the path's extension."""
    writer = _writer(path)
    with replacing(path) as file:
        writer(frames, file)


def write_csv(frames: Frames, file: BinaryIO) -> None:
    """CSV in which no cell runs as a formula in a spreadsheet, or as a command to a terminal."""
    for index, frame in enumerate(frames):
        texts = [_inert_column(column) for column in frame if column.dtype == pl.String]
        file.write(frame.with_columns(texts).write_csv(include_header=index == 0).encode())


def write_csv_rows(names: Sequence[str], rows: Iterable[Sequence[object]], file: BinaryIO) -> None:
    """`write_csv` for a few rows of texts, numbers and None, with no need to load Polars."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(names)
    for row in rows:
        cells = zip(row, names, strict=True)
        writer.writerow(_inert(c, name) if isinstance(c, str) else c for c, name in cells)
    file.write(text.getvalue().encode())


def _inert(text: str, column: str) -> str:
    text = re.sub(_CONTROL, "\ufffd", text)
    # An id such as @ann or -x7 can call nothing, and has to come back as it was written.
    harmless = _HANDLE if column in _ID_COLUMNS else _NUMBER
    return "'" + text if re.match(_FORMULA, text) and not re.fullmatch(harmless, text) else text


def _inert_column(column: pl.Series) -> pl.Series:
    risky = column.filter(column.str.contains(f"{_FORMULA}|{_CONTROL}")).unique()
    return column.replace({t: _inert(t, column.name) for t in risky}) if len(risky) else column


def _write_json_lines(frames: Frames, file: BinaryIO) -> None:
    for frame in frames:
        file.write(frame.write_ndjson().encode())


def _write_parquet(frames: Frames, file: BinaryIO) -> None:
    frames = iter(frames)
    first = next(frames)
    failures: list[BaseException] = []

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            yield from takewhile(lambda _: not failures, chain([first], frames))
        except BaseException as failure:  # Polars would wrap it in an error of its own.
            failures.append(failure)

    # Python handles signals only on this thread, and not while it is inside Polars.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(register_io_source(source, schema=first.schema).sink_parquet, file).result()
        except pl.exceptions.PolarsError as error:
            raise OSError(f"the disk may be full ({error})") from error
        except BaseException as failure:
            failures.append(failure)
    if failures:
        raise failures[0]


def _writer(path: PathLike) -> Callable[[Frames, BinaryIO], None]:
    writers = {
        ".csv": write_csv,
        ".parquet": _write_parquet,
        ".jsonl": _write_json_lines,
        ".ndjson": _write_json_lines,
    }
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise HeedfulError(f"cannot write {path}: end its name with .csv, .parquet or .jsonl")
    return writers[suffix]
