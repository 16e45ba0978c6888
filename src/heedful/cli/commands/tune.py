"""`heedful tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from heedful.cli import studies
from heedful.cli.options import Json, ModelName, Ratings, Settings, Tables, Threads, choose_model
from heedful.cli.output import check_output
from heedful.cli.printing import note, say
from heedful.cli.progress import progress_bar
from heedful.errors import HeedfulError, require_extra
from heedful.files import replacing
lazy from heedful.studies.lists.tuning import tune


def command(
    ratings: Ratings,
    tables: Tables,
    model: ModelName = None,
    settings: Settings = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="KEY=LOW:HIGH", help="Search just the settings so named."),
    ] = None,
    trials: Annotated[int, Option(metavar="N", help="How many settings to try.")] = 30,
    seconds: Annotated[int | None, Option(metavar="N", help="Start no trial after this.")] = None,
    metric: Annotated[str, Option(metavar="NAME", help="As in NDCG@10, or RMSE.")] = "Pre@20",
    seed: studies.Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .json file, for `fit --set`.")
    ] = None,
) -> None:
    """Search for a model's best settings. Those given with --set stay as they are."""
    require_extra("tune", "optuna")
    if output is not None and output.suffix.lower() != ".json":
        raise HeedfulError(f"cannot write {output}: `fit --set` needs a name that ends in .json")
    check_output(output, ratings, *tables.paths, table=False)
    start = choose_model(model, settings)
    space = dict(map(_range, ranges)) if ranges else None
    fixed = [_key(text) for text in settings or ()]
    data = tables.read(ratings)
    with progress_bar() as progress:
        result = tune(
            data,
            start,
            trials,
            metric=metric,
            space=space,
            fixed=fixed,
            seconds=seconds,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    try:
        say(result.to_json() if as_json else result)
    finally:
        if output is not None:
            with replacing(output) as file:
                file.write(result.to_json().encode())
            note(f"Wrote {output}")


def _key(text: str) -> str:
    return text.partition("=")[0].strip().replace("-", "_")


def _range(text: str) -> tuple[str, tuple[Any, Any]]:
    try:
        low, high = map(float, text.partition("=")[2].split(":"))
    except ValueError:
        raise HeedfulError(
            f'--range takes KEY=LOW:HIGH, as in factors=16:256, not "{text}"'
        ) from None
    return _key(text), (int(low), int(high)) if low.is_integer() and high.is_integer() else (
        low,
        high,
    )
