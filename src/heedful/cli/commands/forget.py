"""`heedful forget`."""

from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.service import Database, is_served, open_store
from heedful.cli.sources import Copy, open_model
from heedful.files import editing


def command(
    file: ModelFile,
    users: Annotated[list[str], Option("--user", "-u", metavar="ID", help="A person to erase.")],
    output: Copy = None,
    db: Database = None,
) -> None:
    """Erase people from a model file, and from its service's events."""
    target = output or file
    if output is None and is_served(file, db):
        with open_store(file, db) as store:
            from heedful.service.snapshots import Snapshots

            check_output(file, table=False)
            held = Snapshots(file, store).erase(users)
    else:
        with editing(file):
            check_output(target, table=False)
            recommender = open_model(file)
            held = {user: recommender.forget(user) for user in dict.fromkeys(users)}
            if output or any(held.values()):
                recommender.save(target)
    for user, erased in held.items():
        note(f'Erased "{user}" from {target}' if erased else f'{file} holds nothing on "{user}"')
