"""`heedful data`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heedful.cli.printing import note, print_table
from heedful.errors import HeedfulError
lazy from heedful.data.example import EXAMPLES, example
lazy from heedful.data.generator import generate
lazy from heedful.data.io.public import SETS, public_data
lazy from heedful.data.io.writing import make_folder, write_tables

_NAMES = "example, rentals, shop, generated, epinions, ciao, filmtrust or lastfm"
Size = Annotated[int | None, Option(metavar="N", help="For generated data.")]


def command(
    name: Annotated[str | None, Argument(metavar="NAME", help=f"{_NAMES}.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write the tables here.")
    ] = None,
    parquet: Annotated[bool, Option("--parquet", help="Write Parquet, not CSV.")] = False,
    force: Annotated[bool, Option("--force", help="Replace files that are there.")] = False,
    users: Size = None,
    items: Size = None,
    ratings: Size = None,
    follows: Size = None,
    seed: Size = None,
    flat: Annotated[bool, Option("--flat", help="Generate even popularity.")] = False,
) -> None:
    """List the data sets, or write one as tables."""
    sizes = {"users": users, "items": items, "ratings": ratings, "follows": follows, "seed": seed}
    given = {key: size for key, size in sizes.items() if size is not None}
    if name is None and output is None:
        rows = [
            *((key, about, "generated") for key, about in EXAMPLES.items()),
            ("generated", "ratings and follows of any size", "generated"),
            *((key, entry.about, entry.credit) for key, entry in SETS.items()),
        ]
        print_table(("name", "contents", "source"), rows)
        note("Write one with: heedful data NAME -o DIR")
        return
    if name not in (*EXAMPLES, "generated", *SETS):
        raise HeedfulError(f"name a data set: {_NAMES}")
    if name != "generated" and (given or flat):
        raise HeedfulError(f"--{next(iter(given), 'flat')} is for `heedful data generated` only")
    if output is not None:
        make_folder(output)

    if name == "generated":
        data = generate(**given, popularity="flat" if flat else "heavy", times=False)
    else:
        data = example(name=name) if name in EXAMPLES else public_data(name)
    note(data.report)
    if output is None:
        note(f"Write its tables with: heedful data {name} -o DIR")
        return
    for path in write_tables(data, output, "parquet" if parquet else "csv", overwrite=force):
        note(f"Wrote {path}")
