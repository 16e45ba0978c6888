"""A data set as the tables that `read` takes."""

import filecmp
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
lazy import polars as pl

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.dataset import Dataset
from heedful.data.events.choices import Choices
from heedful.data.events.history import Events, Order
from heedful.data.io.export import write_table
from heedful.errors import HeedfulError
from heedful.files import PathLike, check_writable

FORMATS = ("csv", "parquet")
_BLOCK_ROWS = 2**21

type Blocks = dict[str, Callable[[], Iterable[pl.DataFrame]]]
"""For each table's name, what makes its frames."""


def tables(data: Dataset) -> dict[str, pl.DataFrame]:
    """`ratings`, and those of `follows`, `items` and `choices` that the data has."""
    return {"ratings": pl.concat(_rating_blocks(data)), **_other_tables(data)}


def write_tables(
    data: Dataset, folder: PathLike, format: str = "csv", *, overwrite: bool = False
) -> list[Path]:
    """Write each table to `folder`, which is made if need be. Returns the files.

    Without `overwrite`, nothing is written if that would change a file that is there.
    """
    blocks: Blocks = {
        "ratings": partial(_rating_blocks, data),
        **{name: partial(list, [frame]) for name, frame in _other_tables(data).items()},
    }
    return write_blocks(blocks, folder, format, overwrite)


def write_blocks(blocks: Blocks, folder: PathLike, format: str, overwrite: bool) -> list[Path]:
    """`write_tables`, for any tables."""
    if format not in FORMATS:
        raise HeedfulError(f"the format must be csv or parquet, not {format!r}")
    paths = {make_folder(folder) / f"{name}.{format}": made for name, made in blocks.items()}
    for path, made in paths.items():
        check_writable(path)
        if path.exists() and not overwrite:
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                _write(made(), fresh := Path(scratch, path.name))
                if not filecmp.cmp(fresh, path, shallow=False):
                    raise HeedfulError(
                        f"{path} is already there and holds something else; "
                        "choose another folder, or replace it with --force"
                    )
    for path, made in paths.items():
        _write(made(), path)
    return list(paths)


def _write(frames: Iterable[pl.DataFrame], path: Path) -> None:
    if path.suffix == ".csv":
        spelled = pl.col(pl.Datetime).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        numbers = pl.selectors.array().arr.to_list().cast(pl.List(pl.String)).list.join(" ")
        frames = (
            frame.with_columns(spelled, ("[" + numbers + "]").name.keep()) for frame in frames
        )
    write_table(frames, path)


def make_folder(folder: PathLike) -> Path:
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HeedfulError(f"cannot make the folder {folder}: {error.strerror}") from error
    return path


def _rating_blocks(data: Dataset) -> Iterator[pl.DataFrame]:
    """Every action, with its kind, so that reading them back gives the same history."""
    feedback, (owners, events, order) = data.feedback, _actions(data)
    users = data.users.series("user", np.arange(len(data.users)))
    items = data.items.series("item", np.arange(len(data.items)))
    spans = [slice(at, at + _BLOCK_ROWS) for at in range(0, max(len(owners), 1), _BLOCK_ROWS)]
    whole = all(_whole(feedback.shown(events.values[span])) for span in spans)
    worded = events.kinds.any()
    # Visits that each count once need no value, and are read back as visits.
    valued = (
        not (feedback.kind == "visits" or (feedback.adds and worded)) or (events.values != 1).any()
    )
    for span in spans:
        block = events.take(span)
        columns = [users.gather(owners[span]), items.gather(block.items)]
        if worded:
            columns.append(pl.Series("event", feedback.events.names).gather(block.kinds))
        if valued:
            columns.append(_numbers(feedback.column, feedback.shown(block.values), whole))
        if order != "none":
            columns.append(
                _times(block.times) if order == "time" else pl.Series("step", block.times)
            )
        yield pl.DataFrame(columns)


def _actions(data: Dataset) -> tuple[Array, Events, Order]:
    """Each action's user, the actions and their order. The matrix does where it says as much."""
    matrix, history = data.ratings, data.history
    if history is not None:
        owners, (items, kinds, _, times) = history.entry_rows(), history.events
        tied = (np.diff(owners) == 0) & (np.diff(times) == 0) & (np.diff(items) < 0)
        if history.order != "time" or len(history) > matrix.nnz or kinds.any() or tied.any():
            return owners, history.events, history.order
    none = np.zeros(matrix.nnz, np.uint8)
    events = Events(matrix.indices, none, matrix.values, none if data.times is None else data.times)
    return matrix.entry_rows(), events, "none" if data.times is None else "time"


def _other_tables(data: Dataset) -> dict[str, pl.DataFrame]:
    frames = {}
    if data.follows.nnz:
        ends = {"user": data.follows.entry_rows(), "target": data.follows.indices}
        frames["follows"] = pl.DataFrame([data.users.series(*end) for end in ends.items()])
    if data.catalogue is not None:
        frames["items"] = _items(data, data.catalogue)
    if data.choices is not None:
        frames["choices"] = _choices(data.choices)
    return frames


def _items(data: Dataset, catalogue: Catalogue) -> pl.DataFrame:
    columns = [data.items.series("item", np.arange(len(catalogue)))]
    if catalogue.titles is not None:
        columns.append(pl.Series("title", catalogue.titles, pl.String))
    columns += [_attribute(one) for one in catalogue.columns.values()]
    prose = {name: texts for name, texts in catalogue.texts.items() if not catalogue.find(name)}
    columns += [pl.Series(name, texts, pl.String) for name, texts in prose.items()]
    columns += [pl.Series(name, vectors) for name, vectors in catalogue.vectors.items()]
    return pl.DataFrame(columns).filter(catalogue.listed)


def _choices(choices: Choices) -> pl.DataFrame:
    lists = np.repeat(np.arange(len(choices)), np.diff(choices.indptr))
    columns = [
        choices.users.series("user", choices.user[lists]),
        pl.Series("list", lists + 1),
        choices.items.series("item", choices.item),
        pl.Series("chosen", choices.chosen.astype(np.int8)),
    ]
    if choices.positioned:
        columns.append(pl.Series("position", np.arange(len(lists)) - choices.indptr[lists] + 1))
    if choices.times is not None:
        columns.append(_times(choices.times[lists]))
    return pl.DataFrame([*columns, *map(_attribute, choices.attributes.values())])


def _attribute(attribute: Attribute) -> pl.Series:
    if attribute.kind in ("number", "latitude", "longitude"):
        return _numbers(attribute.name, attribute.values, _whole(attribute.values))
    codes = _numbers(attribute.name, attribute.values, True)
    if not attribute.has_levels:
        return codes.cast(pl.Boolean if attribute.kind == "boolean" else pl.Datetime("us"))
    return pl.Series(attribute.name, attribute.levels, pl.String).gather(codes)


def _whole(values: Array) -> bool:
    return not ((np.abs(values - np.rint(values)) > 0) | (np.abs(values) > 2**53)).any()


def _numbers(name: str, values: Array, whole: bool) -> pl.Series:
    series = pl.Series(name, values, nan_to_null=True)
    return series.cast(pl.Int64) if whole else series


def _times(micros: Array) -> pl.Series:
    return pl.Series("time", micros.view("datetime64[us]"))
