"""The frame of every report: one self-contained page with a conclusion, plots and tables."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from importlib.resources import files

lazy import matplotlib
lazy from jinja2 import Environment, StrictUndefined
lazy from matplotlib.figure import Figure
lazy from matplotlib.rcsetup import cycler

from heedful import __version__
from heedful.errors import require_extra
from heedful.files import PathLike, check_writable, replacing
from heedful.studies.tables import Table

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c93", "#555555")
"""Told apart with any common colour blindness. Plots cycle through them."""

GREY = "#8a9199"


@dataclass(frozen=True, eq=False)
class Plot:
    """`draw` fills an empty Matplotlib figure of `size` inches, in the page's style."""

    title: str
    draw: Callable[[Figure], object]
    note: str = ""
    size: tuple[float, float] = (8.0, 3.6)

    def svg(self) -> bytes:
        style = {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": GREY,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.titlesize": 11,
            "grid.color": "#e8eaed",
            "legend.frameon": False,
            "text.parse_math": False,  # A name with dollar signs in it is not a formula.
            "svg.fonttype": "none",  # The browser has fonts for every script.
            "svg.hashsalt": "heedful",
        }
        drawing = io.BytesIO()
        with matplotlib.rc_context(style):  # type: ignore[arg-type]
            figure = Figure(figsize=self.size, layout="constrained")
            self.draw(figure)
            figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
        return drawing.getvalue()


@dataclass(frozen=True, eq=False)
class Page:
    """`conclusion`'s first sentence is the headline. `method` is the small print at the end.

    `about` names the data.
    """

    title: str
    conclusion: Sequence[str]
    sections: Sequence[Plot | Table]
    method: Sequence[str] = ()
    about: str = ""

    def html(self) -> str:
        _require_libraries()
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.tests["plot"] = lambda section: isinstance(section, Plot)
        environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
        template = files(__package__).joinpath("page.html").read_text("utf-8")
        made = {"version": __version__, "today": date.today().isoformat()}
        return environment.from_string(template).render(page=self, zip=zip, **made)

    def save(self, path: PathLike) -> None:
        content = self.html().encode()
        with replacing(path) as file:
            file.write(content)


def check_report(path: PathLike) -> None:
    """Raise before a long study if its report could not be drawn or written."""
    _require_libraries()
    check_writable(path)


def _require_libraries() -> None:
    require_extra("report", "jinja2", "matplotlib")
