"""The error that users see."""

import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from numbers import Integral, Real


class HeedfulError(Exception):
    """Something the caller can put right. The message says what happened, where, and what to do.

    `problem` is the message without its place, and `source` that place in words, such as
    `ratings.csv, line 812`. `field` is the argument or column at fault, `row` its place from 0 in
    a table or a list, and `value` what it held. Each is None where it does not apply.
    """

    def __init__(
        self,
        problem: str,
        *,
        field: str | None = None,
        row: int | None = None,
        value: object = None,
        source: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem, self.field, self.row = problem, field, row
        self.value, self.source = value, source

    def __str__(self) -> str:
        return f"{self.source}: {self.problem}" if self.source else self.problem


class concerning:
    """Give an error from this block these fields, where it does not have them yet."""

    __slots__ = "field", "row", "source"

    def __init__(self, field: str, source: str | None = None, row: int | None = None) -> None:
        self.field, self.source, self.row = field, source, row

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, HeedfulError):
            error.field, error.source = error.field or self.field, error.source or self.source
            error.row = self.row if error.row is None else error.row


class HeedfulNote(UserWarning):
    """Something that a call passed over, such as an unknown item in a guest's history."""


def pass_on(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, HeedfulNote, stacklevel=4)


def require_extra(extra: str, *modules: str) -> None:
    """Raise with the install command unless every module of an optional extra is present."""
    for module in modules:
        if find_spec(module) is None:
            raise HeedfulError(
                f"this needs {module}, which is not installed; "
                f'in heedful\'s folder, run: pip install ".[{extra}]"'
            )


def check_number(name: str, value: object, low: float, high: float, whole: bool = False) -> None:
    """Refuse anything but a number from `low` to `high`."""
    usual = type(value) is int or (type(value) is float and not whole)
    right_type = usual or (
        isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    )
    if not (right_type and low <= value <= high):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise HeedfulError(
            f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}",
            field=name,
            value=value,
        )
