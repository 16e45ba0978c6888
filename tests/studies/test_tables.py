import polars as pl

from heedful.studies.tables import Table

FRAME = pl.DataFrame({"name": ["東京", "a|b\x1b[2J"], "users": [1200, None], "score": [0.5, 0.125]})


def test_text_aligns_wide_letters_and_disarms_control_characters():
    assert Table("Scores", FRAME, "A note.").text().splitlines() == [
        "Scores",
        "name        users   score",
        "----------  -----  ------",
        "東京        1,200  0.5000",
        r"a|b\x1b[2J         0.1250",
        "A note.",
    ]


def test_markdown_keeps_a_bar_inside_its_cell():
    lines = Table("Scores", FRAME, formats={"score": ".1%"}).markdown().splitlines()
    assert lines[3] == "| --- | ---: | ---: |"
    assert lines[5] == r"| a\|b\\x1b\[2J |  | 12.5% |"
