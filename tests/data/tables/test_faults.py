"""A wrong or ambiguous table is refused with its file, line, value and fix."""

import pytest

import heedful as hf
from tests.data.plain import follows_of, ratings_of, refusal

HEAD = "user,item,rating\nann,h1,4\n"


@pytest.mark.parametrize("value", ["inf", "1e39", "-5", "four", "1_0", "4..5", "#DIV/0!"])
def test_a_bad_rating_is_named_with_its_line(write, value):
    message = refusal(hf.read, write(f'{HEAD}\n"b\nob",h1,3\r\nbob,h2,{value}\nbob,h3,{value}\n'))
    assert message.startswith(f't.csv, line 6: rating "{value}" is ')


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEAD + "bob,h2\n", ["line 3", '"bob,h2" has 2 cells', "add the missing"]),
        (HEAD + "bob,h2,4,5\n", ["line 3", "4 cells", "quotes"]),
        ("ann h1 4\nbob h2\ncai h3 5\n", ["line 2", "2 cells"]),
        ("ann,h1\nbob,h2,4\ncai,h3,5\n", ["line 1", "2 cells"]),
        ("a,b,4,2024-01-01 10:00\nc,d,2024-01-01 10:00\ne,f,5,2024-01-01 10:00\n", ["line 2"]),
        ("a;b;4,5\nc;3,5\ne;f;2,5\n", ["line 2", "2 cells"]),
        (HEAD + ",h2,4\n", ["line 3", "user is empty"]),
        (HEAD + 'bob,"h2,4\ncai,h3,5\n', ["line 3", "never closed"]),
        (HEAD + 'bob,"h2,4\ncai,h3",5\n', ["line 3", "several lines"]),
        (HEAD + "1.23457E+15,h2,4\n", ["line 3", "1.23457E+15", "as text"]),
        ("user,item\nann,h1\nuser,item\nbob,h1\n", ["line 3", "header once more"]),
        ("ann,h1,4\nuser,item,rating\nbob,h1,3\n", ["line 1", "move the header"]),
        ("ann,h1,four\nbob,h1,4\ncai,h1,3\ndev,h1,2\n", ['line 1: rating "four"']),
        ("user,item,rating,score\nann,h1,4,5\n", ['"rating" and "score"', "--columns rating="]),
        ("user_id,customer_id,item\n1,2,3\n", ['"user_id" and "customer_id"']),
        ("who,item,rating\nann,h1,4\n", ["line 1", '"who"', "--columns user=NAME"]),
        ("who,what\n1,2\n3,4\n5,6\n", ['"who"', "--columns user=NAME"]),
        ("user,item,my_rating\nann,h1,4\n", ['"my_rating" may hold', "--kind visits"]),
        ("ann,h1\nguest,hotel\nbob,h2\n", ["line 1", "looks like data"]),
        ("u,i,r\n1,2,3\n", ["line 1", "if this line is a header"]),
        ("1,2,3,4,5\n", ["5 columns", "--columns user=1"]),
        ("ann\nbob\n", ["no item column"]),
        ("", ["no rows"]),
        ("\n,,\n", ["no rows"]),
        ("user,item,rating\n", ["only a header"]),
        (HEAD.encode() + b"Zo\xeb,h1,3\n", ["line 3", "Zo\\xeb", "--encoding"]),
        ('{"user": "a", "item": "b"}\n\n{"user": "a", "item"}\n', ["line 3", "not JSON"]),
        ('{"user": "a", "item": "b"}\n{"user": "a"}\n', ["line 2", "item is empty"]),
        ('{"user": "a", "item": "b"}\n[1]\n', ["line 2", "not a record"]),
        ('{"user": ' + "[" * 100_000, ["line 1", "nested too deeply"]),
    ],
)
def test_a_fault_is_explained(write, content, words):
    message = refusal(hf.read, write(content))
    assert message.startswith("t.csv")
    assert [word for word in words if word not in message] == []


def test_a_value_in_a_message_cannot_drive_a_terminal(write):
    assert '"\\x1b[2J"' in refusal(hf.read, write(HEAD + "bob,h2,\x1b[2J\n"))


@pytest.mark.parametrize("first", ["NaN", "NA", ""])
def test_an_empty_first_rating_is_not_taken_for_a_header(write, first):
    data = hf.read(write(f"ann,top,{first}\nbob,top,4\ncai,top,3\ndev,top,2\n"))
    assert (data.ratings.nnz, data.report.no_value) == (4, 1)


def test_a_known_word_in_the_data_is_not_taken_for_a_header(write):
    data = hf.read([("ann", "a")], items=write("a,Sea View\nb,Hotel\nc,The Mill\n"))
    assert data.catalogue.titles == ["Sea View", "Hotel", "The Mill"]


@pytest.mark.parametrize(
    "columns",
    [
        {"user": "Who", "item": "what", "rating": "score"},
        {"user": 2, "item": 1, "rating": 4},
        ["user=who", "ratings.item=what", "rating=score"],
        "user=who,item=what,rating=score",
    ],
)
def test_columns_can_be_named_outright(write, columns):
    path = write("what,who,rating,score\nh1,ann,1,5\n")
    data = hf.read(path, write("user,target\nann,bob\n", "f.csv"), columns=columns)
    assert ratings_of(data) == {("ann", "h1"): 5}
    assert follows_of(data) == {("ann", "bob")}
    assert 'columns not used: "rating"' in str(data.report)


def test_a_role_can_be_turned_off(write):
    path = write("user,item,time\nann,h1,soon\n")
    assert hf.read(path, columns={"time": None}).times is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": {"rating": "strs"}}, 'no column "strs"'),
        ({"columns": {"person": "user"}}, "not a role"),
        ({"columns": ["user"]}, "ROLE=NAME"),
        ({"columns": {"user": "item", "item": "item"}}, "two roles"),
        ({"encoding": "klingon"}, "not a text encoding"),
        ({"encoding": "hex"}, "not a text encoding"),
        ({"kind": "likes"}, "stars, counts or visits"),
        ({"scale": -1}, "highest rating"),
        ({"scale": 5, "kind": "counts"}, "applies to stars"),
        ({"decimal": ";"}, "decimal must be"),
        ({"dates": "ymd"}, "dates must be"),
        ({"attributes": ["price"]}, 'no attribute "price"'),
    ],
)
def test_a_bad_option_is_refused(write, options, words):
    assert words in refusal(hf.read, write(HEAD), **options)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("missing.csv", "no such file"),
        (".", "no Parquet files"),
        (7, "not a table"),
        ([], "no rows"),
        (["ann", "h1"], "not a row"),
        ({"user": "ann", "item": "h1"}, "single record in a list"),
        ({1: [2, 3], 2: [3, 4]}, "column names, not ids"),
        ([("ann", "h1", 4), ("bob", "h1", 4), ("cai", "h1")], "row 3"),
        ([("ann", "h1", 4), (None, "h1", 4)], "row 2: the user is empty"),
        ([("ann", 1.5)], "1.5 is not an id"),
        ([("ann", True)], "True is not an id"),
        ([("ann", "a\0b")], "NUL"),
        ([("ann", "h1", [4])], "not a number"),
        ([("ann", "h1", 10**400)], "not a finite number"),
    ],
)
def test_a_bad_source_is_refused(write, source, words):
    assert words in refusal(hf.read, source)
