"""`heedful update`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli.options import (
    Attributes,
    Choices,
    Follows,
    Format,
    Items,
    ModelFile,
    Mutual,
    Threads,
)
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.progress import progress_bar
from heedful.cli.sources import Copy, open_model
from heedful.errors import HeedfulError
from heedful.files import editing


def command(
    file: ModelFile,
    form: Format,
    ratings: Annotated[Path | None, Option(metavar="FILE", help="Table of new ratings.")] = None,
    follows: Follows = None,
    unfollows: Annotated[Path | None, Option(metavar="FILE", help="Follows to remove.")] = None,
    items: Items = None,
    choices: Choices = None,
    mutual: Mutual = False,
    attributes: Attributes = None,
    refit: Annotated[bool, Option("--refit", help="Then fit afresh, keeping profiles.")] = False,
    output: Copy = None,
    threads: Threads = None,
) -> None:
    """Add ratings, follows, items and choices to a model file, without a refit."""
    tables = ratings, follows, unfollows, items, choices
    if not any(tables) and not refit:
        raise HeedfulError("give --ratings, --follows, --unfollows, --items, --choices or --refit")
    target = output or file
    with editing(file):
        check_output(target, *tables, table=False)
        recommender = open_model(file, threads)
        updated = recommender.update(*tables, mutual=mutual, attributes=attributes, **form.options)
        if refit:
            with progress_bar(f"fitting {recommender.model.label}") as progress:
                recommender = recommender.refitted(progress=progress)
        recommender.save(target)
    done = [str(updated)] * any(tables) + ["fitted afresh"] * refit
    note(f"Wrote {target}: {'; '.join(done)}")
