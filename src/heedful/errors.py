"""The error that users see."""

from importlib.util import find_spec
from numbers import Integral, Real


class HeedfulError(Exception):
    """Something the caller can put right. The message says what happened, where, and what to do."""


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
    right_type = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (right_type and low <= value <= high):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise HeedfulError(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}")
