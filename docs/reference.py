"""Write reference.md from the public signatures and docstrings: `python docs/reference.py`."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from textwrap import dedent, fill

import heedful as hf
from heedful.data.events.tables import UpdateOptions
from heedful.ranking.request import ListOptions
from heedful.recommender.listing import Listing
from heedful.recommender.plain import Plain
from heedful.state.apply import Updated

PAGE = Path(__file__).with_suffix(".md")
WITH_METHODS = (hf.Recommender, hf.Profiles, Plain, Listing)
PUBLIC = {f"hf.{name}": getattr(hf, name) for name in hf.__all__} | {
    each.__name__: each for each in (ListOptions, UpdateOptions, Updated, Plain, Listing)
}
HEAD = """# Reference

Made from the docstrings by `python docs/reference.py`. An `Id` is text or a whole number, and
`ManyIds` one or several. A `TableLike` is anything that [Input](input.md) lists.
"""


def signature(name: str, function: ast.FunctionDef) -> str:
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix(", ")
    result = ast.unparse(function.returns) if function.returns else "None"
    line = f"{name}({arguments})" + f" -> {result}" * (result != "None")
    return f"```text\n{fill(line, 100, subsequent_indent='    ', break_long_words=False)}\n```"


def fields(definition: ast.ClassDef) -> Iterator[str]:
    for field, after in pairwise([*definition.body, None]):
        if isinstance(field, ast.AnnAssign) and "ClassVar" not in ast.unparse(field.annotation):
            said = after.value.value if isinstance(after, ast.Expr) else ""
            yield f"- `{ast.unparse(field)}` {' '.join(said.split())}".rstrip()


def section(name: str, thing: object) -> Iterator[str]:
    definition = ast.parse(dedent(inspect.getsource(thing))).body[0]
    yield f"## {name}"
    if isinstance(definition, ast.FunctionDef):
        yield signature(name, definition)
    yield ast.get_docstring(definition) or ""
    if is_dataclass(thing) or name.endswith("Options"):
        yield "\n".join(fields(definition))
    for method in definition.body if thing in WITH_METHODS else ():
        if (
            isinstance(method, ast.FunctionDef)
            and thing is hf.Profiles
            and method.name == "__init__"
        ):
            yield signature(name, method)
        elif (
            isinstance(method, ast.FunctionDef)
            and method.name[0] != "_"
            and ast.get_docstring(method)
        ):
            yield signature(f"{name.removeprefix('hf.')}.{method.name}", method)
            yield ast.get_docstring(method)


def page() -> str:
    parts = (part for name, thing in PUBLIC.items() for part in section(name, thing))
    return "\n\n".join([HEAD.rstrip(), *filter(None, parts)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
