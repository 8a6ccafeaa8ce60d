"""Tables as people save them give the same records as clean ones, or a message on why not."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from command import imported, nearfield, refusal

pytestmark = pytest.mark.usefixtures("small_batches")

RECORDS = [
    ("007", [0.5, -1.25, 3], {"title": "Crème, brûlée; 日本", "price": 1.5, "zip": "01234"}),
    ("b 2", [1024, 0, 0.125], {"title": 'A "quote"', "price": 20, "zip": "99999"}),
    ("1.0", [-2, 2.5, 1], {"zip": "10"}),
]
SPREAD = [
    ["id", "title", "price", "zip", "d0", "d1", "d2"],
    ["007", "Crème, brûlée; 日本", "1.5", "01234", "0.5", "-1.25", "3"],
    ["b 2", 'A "quote"', "20", "99999", "1.024e3", "0", "0.125"],
    ["1.0", "", "", "10", "-2", "2.5", "1"],
]
IN_ONE_CELL = [[*SPREAD[0][:4], "embedding"]] + [
    [*row[:4], f"[{', '.join(row[4:])}]"] for row in SPREAD[1:]
]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def with_decimal_commas(rows):
    def convert(cell):
        return cell.replace(",", ";").replace(".", ",")

    return [[*row[:2], *map(convert, row[2:])] for row in rows]


WAYS = {
    "clean": saved,
    "BOM": lambda rows: saved(rows).encode("utf-8-sig"),
    "CRLF": lambda rows: saved(rows, lineterminator="\r\n"),
    "CR": lambda rows: saved(rows, lineterminator="\r"),
    "no last newline": lambda rows: saved(rows).rstrip(),
    "UTF-16": lambda rows: saved(rows, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 BE": lambda rows: f"\ufeff{saved(rows)}".encode("utf-16-be"),
    "semicolons": lambda rows: saved(rows, delimiter=";"),
    "decimal commas": lambda rows: saved(with_decimal_commas(rows), delimiter=";"),
    "quoted decimal commas": lambda rows: saved(with_decimal_commas(rows)),
    "bars": lambda rows: saved(rows, delimiter="|"),
    "Excel's hint": lambda rows: "sep=;\n" + saved(rows, delimiter=";"),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "title": lambda rows: "Embeddings of 2024\nExported by me, today\n\n" + saved(rows),
    "filled title": lambda rows: saved([["Embeddings", *[""] * (len(rows[0]) - 1)], *rows]),
    "empty rows": lambda rows: "\n" + saved(rows).replace("\n", "\n\n,,,\n \n"),
    "empty last column": lambda rows: saved([[*row, ""] for row in rows]),
    "letter case": lambda rows: (
        saved(rows).replace("id,", "ID,").replace("d1", "D1").replace("emb", "Emb")
    ),
    "padding": lambda rows: saved([[f" {cell}\u00a0" for cell in row] for row in rows]),
    "padding outside quotes": lambda rows: saved(rows, quoting=csv.QUOTE_ALL).replace(
        '","', '" , "'
    ),
    "two files joined": lambda rows: saved(rows[:2]) + "\ufeff" + saved([rows[0], *rows[2:]]),
    "columns reversed": lambda rows: saved([row[::-1] for row in rows]),
}


@pytest.fixture
def table(folder):
    def save(data, name="t.csv"):
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return folder / name

    return save


@pytest.mark.parametrize("rows", [SPREAD, IN_ONE_CELL], ids=["spread", "in one cell"])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_records(way, rows, table):
    assert imported(table(WAYS[way](rows))) == RECORDS


@pytest.mark.parametrize(
    "cell",
    [
        *["[0.5, -2]", "[ 0.5\n -2. ]", "0.5 -2", "0.5,-2", "(0.5, -2)", "{0.5,-2}", "0,5;-2"],
        *["0,5 -2", "array([ 0.5, -2. ], dtype=float32)", "tensor([[5e-1, -2]])"],
        "[np.float32(0.5), np.float32(-2.0)]",
    ],
)
def test_a_vector_may_be_printed_in_many_ways(cell, table):
    assert imported(table(saved([["id", "v"], ["a", cell]]))) == [("a", [0.5, -2], {})]


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.jsonl", '{"ID": "007", "Vector": [0.5, 2]}\n'), ("t.txt", "007 0.5 2\n")],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_text_formats_may_be_messy_too(name, text, encoding, table):
    messy = f"\n  {text}\n \n".replace("\n", " \r\n")
    assert imported(table(messy.encode(encoding), name)) == [("007", [0.5, 2], {})]


def test_another_encoding_must_be_named(table):
    path = table("id,vector\na,1 2\ncafé,3 4\n".encode("cp1252"))
    assert "line 3 has the byte 0xE9" in refusal(path)
    assert imported(path, "--encoding", "cp1252")[1][0] == "café"


def test_numbers_that_become_text_are_pointed_out(table):
    path = table('vector,price\n1 2,1.5\n3 4,"1,234.5"\n5 6,2\n')
    assert "price is text, as line 3 has '1,234.5'" in nearfield("import", "t.nf", path).out


def test_a_column_has_a_type_only_if_its_cells_agree(table):
    path = table(
        "vector,count,code,flag,tags,huge,said\n"
        '1 2,1,1,TRUE,"[""a""]",1,none\n'
        "3 4,NA,1a,false,[],99999999999999999999,true\n"
    )
    assert [metadata for _, _, metadata in imported(path)] == [
        {"count": 1, "code": "1", "flag": True, "tags": ["a"], "huge": "1", "said": "none"},
        {"code": "1a", "flag": False, "tags": [], "huge": "9" * 20, "said": "true"},
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("doc_id,x,y\na,1,2\n", ("a", [1, 2], {})),
        ("name,x,y\na,1,2\n", ("0", [1, 2], {"name": "a"})),
        ("a,0.5,2\nb,1,2.5\n", ("a", [0.5, 2], {})),
        (",0,1\nfirst,0.5,2\n", ("first", [0.5, 2], {})),
        ("e10,e9,year\n0.5,2,2024\n", ("0", [2, 0.5], {"year": 2024})),
        ('tokens,v\n"[1, 2, 3]","[0.5, 2]"\n', ("0", [0.5, 2], {"tokens": [1, 2, 3]})),
    ],
)
def test_columns_are_found_if_there_is_one_reading(text, expected, table):
    assert imported(table(text))[0] == expected


@pytest.mark.parametrize(
    ("text", "candidates", "option", "expected"),
    [
        (
            "a,b\n0.5 1,2.5 3\n",
            "a or b",
            ["--vector-column", "B"],
            ("0", [2.5, 3], {"a": "0.5 1"}),
        ),
        (
            "doc_id,user_id,vector\nd,u,1 2\n",
            "doc_id, user_id",
            ["--id-column", "user_id"],
            ("u", [1, 2], {"doc_id": "d"}),
        ),
        (
            "7,0.5,1.5,2.5,3.5\n8,1.5,2.5,3.5,4.5\n",
            "1:5 or 2:5",
            ["--vector-column", "2:5"],
            ("7", [0.5, 1.5, 2.5, 3.5], {}),
        ),
        (
            "height,width,year\n0.5,1.5,2024\n",
            "height,width,year or height,width",
            ["--columns", "height,width"],
            ("0", [0.5, 1.5], {"year": 2024}),
        ),
    ],
)
def test_several_readings_are_listed_and_an_option_chooses(
    text, candidates, option, expected, table
):
    assert candidates in refusal(table(text))
    assert imported(table(text), *option)[0] == expected


def test_columns_names_the_metadata_to_keep(table):
    records = imported(table(saved(SPREAD)), "--columns", "zip")
    assert records == [(name, vector, {"zip": data["zip"]}) for name, vector, data in RECORDS]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "it is empty"),
        ("id,title\na,b\n", [], "no row of numbers"),
        ("id,n\na,1\n", [], "no vectors were found in its columns"),
        ("id,id,vector\na,b,1 2\n", [], "2 columns are called 'id'"),
        ("id,vector\na,1 2\n", ["--id-column", "key"], "no column is called 'key'; there are: id,"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(text, options, message, table):
    assert message in refusal(table(text), *options)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,1 two", "has 'two', which is not a number, as element 2"),
        ("x,1 2 3", "has dimension 3, but others have 2"),
        ("x,[1 ... 2]", "has '...' as element 2 of its vector: it was shortened"),
        ("x,", "has no vector"),
        (",1 2", "has no id"),
        ("x,1,2", "has 3 cells, but the header on line 2 has 2"),
        ('x,"1 2', "has a quotation mark that is not closed"),
        ("x,1 nan", "NaN"),
        ("x,1 1e99", "float32"),
        ("x,0 0", "zero"),
        (f"{'x' * 1025},1 2", "id"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_can_be_skipped(row, cause, table):
    path = table(f'Title\nid,vector\n\n"a\nb",1 2\n{row}\nc,3 4\n')
    message = refusal(path)
    assert cause in message.partition("t.csv: line 6 ")[2]
    assert "Nothing was imported. --skip-bad" in message
    assert imported(path, "--skip-bad") == [("a\nb", [1, 2], {}), ("c", [3, 4], {})]


@pytest.mark.parametrize(
    ("delimiter", "row", "cause"),
    [
        (",", "x,a,b,1,2,3", "has 6 cells, but the header on line 1 has 5; a cell with ','"),
        (",", "x,a,1,2", "has 4 cells"),
        (",", "x,a,1,2 3,4", "has '2 3', which is not a number, as element 2"),
        (",", "x,a,1,,3", "has nothing as element 2"),
        (",", "x,a,1,2,3x", "has '3x'"),
        ("\t", "x\ta\t1,5\t2", "has 4 cells"),
    ],
)
def test_a_bad_row_of_a_wide_table_is_named_and_shifts_no_element(delimiter, row, cause, table):
    good = "id,n,d0,d1,d2\na,a,0.5, 1 ,2.5\nb,b,+1.5,1e-50,.5\n".replace(",", delimiter)
    path = table(f"{good}{row}\n")
    assert f"line 4 {cause}" in refusal(path)
    assert [one[1] for one in imported(path, "--skip-bad")] == [[0.5, 1, 2.5], [1.5, 0, 0.5]]


def test_a_point_among_decimal_commas_is_not_guessed_at(table):
    path = table("id;x;y\na;0,5;1,5\nb;1.234;2,5\n")
    assert "line 3 has '1.234' in its vector, but the file has decimal commas" in refusal(path)


def test_a_bad_first_row_is_not_taken_for_a_title(table):
    assert "line 2 " in refusal(table("id,x,y,z\na,,,\nb,1,2,3\nc,4,5,6\n"))


TEXTS = st.text(st.sampled_from("ab ,;|\t\"'\né"), max_size=8).map(lambda text: f"w{text}w")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(texts=st.lists(TEXTS, min_size=1, max_size=6), delimiter=st.sampled_from(",;\t|"))
def test_no_text_in_a_cell_confuses_the_reader(texts, delimiter, table):
    rows = [["text", "d0", "d1", "again"], *([text, 0.5, n, text] for n, text in enumerate(texts))]
    expected = [(str(n), [0.5, n], {"text": text, "again": text}) for n, text in enumerate(texts)]
    assert imported(table(saved(rows, delimiter=delimiter))) == expected


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_control_characters_are_text_like_any_other(quoting, table):
    texts = [f"{chr(code)}a{chr(code)}" for code in [*range(1, 9), *range(14, 28), 127]]
    rows = [["id", "text", "vector"], *([text, text, "1 2"] for text in texts)]
    expected = [(text, [1, 2], {"text": text}) for text in texts]
    assert imported(table(saved(rows, quoting=quoting))) == expected


def test_the_reading_is_shown(table):
    printed = nearfield("import", "c.nf", table(saved(SPREAD))).out
    assert "vectors from d0,d1,d2; ids from id; metadata from title, price, zip" in printed


def test_stray_quotation_marks_in_a_tsv_file_join_no_rows(table):
    path = table('id\ttext\tvector\na\t"Well\t1 2\nb\tso\t3 4\nc\t5"\t5 6\n', "t.tsv")
    assert [metadata["text"] for _, _, metadata in imported(path)] == ['"Well', "so", '5"']


def test_guessed_ids_that_repeat_replace_nothing(table):
    users = [*range(300), *[0] * 20]
    path = table(saved([["user_id", "vector"], *([user, "1 2"] for user in users)]))
    assert "no ids, as not every row has its own user_id" in nearfield("import", "c.nf", path).out
    assert imported(path) == [(str(n), [1, 2], {"user_id": user}) for n, user in enumerate(users)]
    assert len(imported(path, "--id-column", "user_id")) == 300


@pytest.mark.parametrize("delimiter", [", ", "; "])
def test_a_delimited_matrix_is_not_taken_for_words(delimiter, table):
    path = table("0.5 1.5 2.5\n3.5 4.5 5.5\n".replace(" ", delimiter), "t.txt")
    assert "a table needs a name that ends in .csv" in refusal(path)


def test_a_key_to_keep_that_no_line_has_is_pointed_out(table):
    path = table('{"vector": [1, 2], "text": "a"}\n', "t.jsonl")
    assert "no column is called 'txet'; there are: text" in refusal(path, "--columns", "txet")
