"""`heedful forget`."""

from typing import Annotated

from typer import Option

from heedful.cli.options import ModelFile
from heedful.cli.output import check_output
from heedful.cli.printing import note
from heedful.cli.sources import Copy, open_model
from heedful.files import editing


def command(
    file: ModelFile,
    users: Annotated[list[str], Option("--user", "-u", metavar="ID", help="A person to erase.")],
    output: Copy = None,
) -> None:
    """Erase people from a model file: id, ratings, follows and profile."""
    target = output or file
    with editing(file):
        check_output(target, table=False)
        recommender = open_model(file)
        held = {user: recommender.forget(user) for user in dict.fromkeys(users)}
        if output or any(held.values()):
            recommender.save(target)
    for user, erased in held.items():
        note(f'Erased "{user}" from {target}' if erased else f'{file} holds nothing on "{user}"')
