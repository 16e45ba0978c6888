"""`heedful forget`."""

from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.service import Database, is_model_of, is_served, open_served
from heedful.cli.sources import Copy, open_model
from heedful.errors import HeedfulError
from heedful.files import editing, remove_drafts
lazy from heedful.data.vocabulary import id_text
lazy from heedful.service.changes import erase


def command(
    file: ModelFile,
    users: Annotated[list[str], Option("--user", "-u", metavar="ID", help="A person to erase.")],
    output: Copy = None,
    db: Database = None,
) -> None:
    """Erase people from a model file, and from its service's events."""
    target, users = output or file, list(dict.fromkeys(users))
    check_output(target, table=False)
    if is_served(file, db) or (db and output is None and is_model_of(file, db)):
        if target.resolve() != file.resolve():
            raise HeedfulError(
                f"{file} is served, and a copy would leave them in its events; leave out -o"
            )
        with open_served(file, db) as served, editing(file):
            held = erase(served, map(id_text, users))
    else:
        with editing(target):
            recommender = open_model(file)
            held = [recommender.forget(user) for user in users]
            remove_drafts(target)
            if output or any(held):
                recommender.save(target)
        if db:
            note(f"Only {target} is changed. To erase them from a site, name its served file.")
    for user, erased in zip(users, held, strict=True):
        note(f'Erased "{user}" from {target}' if erased else f'{file} holds nothing on "{user}"')
