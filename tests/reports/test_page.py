import base64
import re
from xml.etree import ElementTree

import polars as pl
import pytest

from heedful import HeedfulError
from heedful.reports.page import Page, Plot, check_report
from heedful.studies.tables import Table

MARKUP = "<script>alert(1)</script> $a_{$"


def page_about(name):
    def draw(figure):
        figure.subplots().barh([name], [1])

    table = Table(name, pl.DataFrame({name: [name], "share": [0.256]}), name, {"share": ".0%"})
    return Page(name, [f"{name} wins."], [Plot(name, draw, name), table], [name])


def test_a_page_leads_with_its_conclusion_and_fetches_nothing(tmp_path):
    page_about("Blend").save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert html.index("Blend wins.") < html.index("<img") < html.index("<table")
    assert ">26%<" in html
    assert [source[:5] for source in re.findall(r'(?:src|href)="([^"]*)', html)] == ["data:"]


def test_markup_stays_text_in_the_page_and_in_its_plots():
    html = page_about(MARKUP).html()
    assert "<script" not in html
    drawing = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]*)', html)[1]))
    assert MARKUP in drawing.itertext()


def test_a_report_that_cannot_be_written_is_refused_up_front(tmp_path):
    with pytest.raises(HeedfulError, match="does not exist"):
        check_report(tmp_path / "missing" / "report.html")
