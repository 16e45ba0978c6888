"""What can go wrong with a request, and the status that says so."""

from heedful.errors import HeedfulError


class Refused(HeedfulError):
    """The request is at fault, at `field`."""

    def __init__(self, field: str | None, problem: str, status: int = 422) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field, self.status = field, status


class Unavailable(HeedfulError):
    """The database or the disk is at fault. The same request can be sent again."""


class Lost(Unavailable):
    """The database is not the one that was served, or no longer holds all that it did."""

    def __init__(self, model: object, what: str) -> None:
        super().__init__(
            f"the database of {model} {what}. Put it back or name it with --db; or go back to a "
            "backup with `heedful restore`; or go on from the latest saved model with "
            "`heedful serve --accept-loss`"
        )


class Broken(HeedfulError):
    """Stored events met an internal error, and may have left their replica half updated."""
