"""The error that users see."""

from importlib.util import find_spec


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
