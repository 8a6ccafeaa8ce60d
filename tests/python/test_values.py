"""What Python's values, and the tables of other libraries, become in metadata, filters and ids."""

import enum
import json
import operator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path, PureWindowsPath
from uuid import UUID

import numpy as np
import pytest

import nearfield as nf
from command import nearfield
from support import refused, run_script

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

NAME = UUID(int=7)
NANOSECOND = "2024-03-01T10:00:00.000000001Z"
MISSING = [
    *(float("nan"), np.float32("nan"), np.float16("nan"), Decimal("NaN"), Decimal("sNaN")),
    *(pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.ma.masked, pa.scalar(None, pa.int8())),
]


class Choice(enum.Enum):
    TEXT = "text"
    PRICES = (Decimal("1.5"), NAME)


class Stream:
    """A table or a column of a library that offers the Arrow stream and nothing else."""

    def __init__(self, source):
        self.source = source

    def __arrow_c_stream__(self, requested_schema=None):
        return self.source.__arrow_c_stream__(requested_schema)


def collection_of(metadata, count=None):
    count = count or len(metadata)
    collection = nf.Collection(device="cpu")
    collection.add(range(count), np.ones((count, 1)), metadata)
    return collection


def stored(metadata, count=None):
    return [record.metadata for record in collection_of(metadata, count).records()]


def matching(collection, condition):
    return [int(record.id) for record in collection.records({"a": condition})]


def same(found, expected):
    """Unlike ==, this tells 1 from 1.0 and from True."""
    return repr(found) == repr(expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (NAME, str(NAME)),
        (Path("a/b.txt"), "a/b.txt"),
        (PureWindowsPath("a/b"), "a\\b"),
        (Choice.TEXT, "text"),
        (Decimal("2.00"), 2),
        (Decimal(2**63 + 1), 2**63 + 1),
        (Decimal("0.1"), 0.1),
        (np.float32(4.7), 4.7),
        (np.float32(3), 3.0),
        (np.float16(0.1), 0.1),
        (np.array(4.7, np.float32), 4.7),
        (pa.scalar(4.7, pa.float32()), 4.7),
        (np.datetime64("2024-03"), "2024-03-01T00:00:00.000000Z"),
        (np.datetime64("2024-03-01T10", "ns"), "2024-03-01T10:00:00.000000Z"),
        (np.datetime64(NANOSECOND[:-1]), NANOSECOND),
        (pd.Timestamp("2024-03-01 12:00:00.000000001+02:00"), NANOSECOND),
        (pd.Timestamp("2024-03-01"), "2024-03-01T00:00:00.000000Z"),
    ],
)
def test_a_value_is_converted_at_every_depth_and_in_filters(value, expected):
    collection = collection_of([{"a": value, "b": [{"c": (value,)}]}, {"a": "other"}])
    assert same(collection.get(0)[0].metadata, {"a": expected, "b": [{"c": [expected]}]})
    assert matching(collection, value) == matching(collection, expected) == [0]
    assert matching(collection, {"$nin": [value]}) == [1]


def test_an_enums_value_is_converted_in_its_turn():
    assert stored([{"a": Choice.PRICES}]) == [{"a": [1.5, str(NAME)]}]


@pytest.mark.parametrize("missing", MISSING, ids=repr)
def test_a_missing_value_is_no_key_and_no_operand_or_id(missing):
    record = {"a": missing, "list": [1, missing], "inner": {"a": missing, "b": None}}
    collection = collection_of([record, missing])
    assert [record.metadata for record in collection.records()] == [
        {"list": [1, None], "inner": {"b": None}},
        {},
    ]
    for condition in (missing, {"$ne": missing}, {"$gt": missing}, {"$nin": [1, missing]}):
        with refused(r'missing value .* in "a".*\$exists'):
            collection.delete(where={"$or": [{"a": condition}]})
    with refused("an id must be", row=1):
        collection.delete(["0", missing])
    assert len(collection) == 2


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.float32("inf"), "infinity"),
        (Decimal("-Infinity"), "infinity"),
        (Decimal("1e30"), "64 bits"),
        (Path("\udc80"), "surrogate"),
        (np.datetime64("10000-01-01"), "datetime64"),
        (timedelta(1), "timedelta"),
        (np.array([1], "m8[ns]"), "timedelta64"),
        (pa.array([1], pa.duration("s")), "timedelta"),
        (1j, "complex"),
        (np.float32, "type"),
        (object(), "object"),
    ],
)
def test_a_refusal_names_the_row_and_the_key(value, message):
    with refused(f'^row 1 .*{message}.* in "outer.inner"', row=1):
        stored([{"first": 1}, {"first": {"x": 1}, "outer": [{"inner": value}]}])
    with refused(f'{message}.* in "a"'):
        matching(collection_of([{}]), {"$in": [value]})


def test_an_array_that_holds_itself_is_refused():
    array = np.empty(1, object)
    array[0] = array
    with refused("limit of 32", row=0):
        stored([{"a": array}])


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, np.uint32), (np.float16, np.uint16)])
def test_a_narrow_float_is_stored_as_numpy_prints_it(dtype, bits):
    values = np.random.default_rng(0).integers(0, np.iinfo(bits).max, 10_000, bits).view(dtype)
    values = values[np.isfinite(values)]
    assert stored([{"a": values}]) == [{"a": [float(str(value)) for value in values]}]


# The exact value is below the decimal in the first of each type, and above it in the second.
@pytest.mark.parametrize(
    "operand", [np.float32(4.7), np.float32(0.1), np.float16(0.1), np.float16(0.3)], ids=repr
)
def test_a_narrow_operand_equals_its_decimal_and_its_exact_value(operand):
    collection = collection_of([{"a": a} for a in (0, float(operand), operand, 9)])
    sides = [-1, 0, 0, 1]
    for name in ("eq", "ne", "gt", "gte", "lt", "lte"):
        compare = getattr(operator, name.replace("te", "e"))
        expected = [row for row, side in enumerate(sides) if compare(side, 0)]
        assert matching(collection, {f"${name}": operand}) == expected
    column = np.array([operand])
    for members in ([operand], column, pd.Series(column), pl.Series(column), pa.array(column)):
        assert matching(collection, {"$in": members}) == [1, 2]
        assert matching(collection, {"$nin": members}) == [0, 3]
    assert matching(collection, {"$eq": operand, "$in": [0, float(operand)]}) == [1]
    assert matching(collection, {"$ne": operand, "$nin": [9]}) == [0]


def typed_table():
    """Each column has a value, a null, and a value again."""
    single, moment = pa.float32(), pa.timestamp("ns", "Europe/Berlin")
    point = pa.struct({"x": single, "n": pa.int64(), "cost": pa.decimal128(5, 2)})
    cells = {
        "count": (2**53 + 1, pa.int64(), 2**53 + 1),
        "flag": (True, pa.bool_(), True),
        "text": ("007", pa.string(), "007"),
        "single": (4.7, single, 4.7),
        "half": (np.float16(0.1), pa.float16(), 0.1),
        "double": (2.0, pa.float64(), 2.0),
        "cost": (Decimal("2.00"), pa.decimal128(5, 2), 2),
        "day": (date(2024, 3, 1), pa.date32(), "2024-03-01T00:00:00.000000Z"),
        "at": (pd.Timestamp(NANOSECOND), moment, NANOSECOND),
        "opens": (time(8), pa.time64("us"), "08:00:00.000000Z"),
        "counts": ([1, None], pa.list_(pa.int64()), [1, None]),
        "singles": ([[4.7, None], [], None], pa.list_(pa.list_(single)), [[4.7, None], [], None]),
        "pair": ([4.7, 0.1], pa.list_(single, 2), [4.7, 0.1]),
        "point": ({"x": 4.7, "n": None, "cost": Decimal("1.5")}, point, {"x": 4.7, "cost": 1.5}),
        "map": ({"x": 4.7}, pa.map_(pa.string(), single), {"x": 4.7}),
        "entries": ([(1, 4.7)], pa.map_(pa.int8(), single), [[1, 4.7]]),
        "kind": ("a", pa.dictionary(pa.int32(), pa.string()), "a"),
        "points": ([{"n": 1}, None], pa.large_list(point), [{"n": 1}, None]),
    }
    table = pa.table({key: pa.array([v, None, v], kind) for key, (v, kind, _) in cells.items()})
    row = {key: expected for key, (_, _, expected) in cells.items()}
    return table, [row, {}, row]


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_batches()[0],
        lambda table: pa.concat_tables([table[:1], table[1:]]),
        lambda table: table.to_reader(max_chunksize=2),
        lambda table: table.to_struct_array(),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow,
        lambda table: Stream(pl.from_arrow(table)),
    ],
    ids=["table", "batch", "slices", "reader", "structs", "pandas", "polars", "stream"],
)
def test_a_table_of_any_library_gives_its_rows(convert):
    table, rows = typed_table()
    assert same(stored(convert(table), 3), rows)


def test_the_importer_stores_what_the_api_does(tmp_path):
    table, rows = typed_table()
    table = table.drop_columns("pair").append_column("vector", [[[1.5]] * 3])
    pq.write_table(table, tmp_path / "table.parquet")
    nearfield("import", tmp_path / "table.nf", tmp_path / "table.parquet")
    found = nearfield("get", tmp_path / "table.nf", "--where", "{}", "--json").objects
    expected = [{key: value for key, value in row.items() if key != "pair"} for row in rows]
    assert same([record["metadata"] for record in found], expected)
    where = json.dumps({"day": "2024-03-01", "point.x": 4.7})
    assert len(nearfield("get", tmp_path / "table.nf", "--where", where, "--json").objects) == 2


def test_arrows_encodings_and_extensions_are_converted():
    singles = pa.array([0.1, 4.7, None], pa.float32())
    table = {
        "union": pa.UnionArray.from_sparse(pa.array([0, 0, 0], pa.int8()), [singles]),
        "coded": singles.dictionary_encode(),
        "runs": pa.RunEndEncodedArray.from_arrays([1, 2, 3], singles),
        "uuid": pa.array([None, NAME.bytes, None], pa.uuid()),
        "tensor": pa.array([[0], [4.7], None], pa.fixed_shape_tensor(pa.float32(), [1])),
        "time": pa.array([0, 1, None], pa.time64("ns")),
    }
    row = {"union": 4.7, "coded": 4.7, "runs": 4.7, "uuid": str(NAME)}
    row |= {"tensor": [4.7], "time": "00:00:00.000000001Z"}
    assert same(stored(pa.table(table)[1:]), [row, {}])


def test_pandas_own_types_are_converted():
    noon = datetime(2024, 3, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    columns = {
        "count": (pd.array([2**53 + 1, None], "Int64"), 2**53 + 1),
        "flag": (pd.array([True, None], "boolean"), True),
        "single": (np.array([4.7, np.nan], np.float32), 4.7),
        "masked": (pd.array([4.7, None], "Float32"), 4.7),
        "sparse": (pd.arrays.SparseArray(np.array([4.7, np.nan], np.float32)), 4.7),
        "category": (pd.Categorical([3, None]), 3),
        "singles": (pd.Categorical(np.array([4.7, np.nan], np.float32)), 4.7),
        "text": (["a", None], "a"),
        "object": ([{"a": None, "b": np.float32([4.7])}, None], {"a": None, "b": [4.7]}),
        "naive": (pd.to_datetime([NANOSECOND[:-1], None]), NANOSECOND),
        "zoned": (pd.to_datetime([noon, None]), "2024-03-01T10:00:00.000000Z"),
    }
    frame = pd.DataFrame({key: column for key, (column, _) in columns.items()}, index=[7, 7])
    assert same(stored(frame), [{key: value for key, (_, value) in columns.items()}, {}])


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pa.table,
        pl.from_pandas,
        lambda frame: Stream(pa.table(frame)),
        lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["pandas", "arrow", "polars", "stream", "pandas on arrow"],
)
def test_a_period_is_refused_and_never_stored_as_its_ordinal(convert):
    frame = pd.DataFrame({"month": pd.PeriodIndex([None, "2024-01"], freq="M")})
    with refused('Period in "month"', row=1):
        stored(convert(frame), 2)


def test_a_period_from_a_file_is_refused_where_pandas_is_not_loaded(tmp_path):
    path = tmp_path / "months.parquet"
    pd.DataFrame({"month": [pd.Period("2024-01")]}).to_parquet(path)
    words = run_script(f"""
        import pyarrow.parquet as pq
        try:
            nf.Collection(device="cpu").add("a", [1], pq.ParquetFile({str(path)!r}).read())
        except nf.InvalidArgument as error:
            print(error)
    """)
    assert "Period" in words


def test_polars_needs_no_pyarrow():
    words = run_script("""
        import sys, uuid
        sys.modules["pyarrow"] = None
        import polars as pl
        frame = pl.DataFrame({
            "a": pl.Series([[4.7]], dtype=pl.List(pl.Float32)),
            "b": pl.Series(["x"], dtype=pl.Categorical),
            "c": pl.Series([uuid.UUID(int=7)], dtype=pl.Object),
        })
        collection = nf.Collection(device="cpu")
        collection.add(frame["b"], [[1]], frame)
        print(*collection.get("x")[0].metadata.values())
    """)
    assert words == ["[4.7]", "x", str(NAME)]


def test_a_table_without_columns_has_rows_and_repeated_names_are_refused():
    assert stored(pd.DataFrame(index=range(2))) == [{}, {}]
    for table in (pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], ["a", "a"])):
        with refused("2 columns called 'a'"):
            stored(table)


def test_arrays_keep_their_shape_and_their_gaps():
    record = {
        "matrix": np.float32([[4.7, np.nan]]),
        "masked": np.ma.array([1, 2], mask=[False, True]),
        "times": np.array([NANOSECOND[:-1], "NaT"], "M8[ns]"),
    }
    expected = {"matrix": [[4.7, None]], "masked": [1, None], "times": [NANOSECOND, None]}
    assert same(stored([record]), [expected])
    assert same(stored(np.array([(4.7, 1)], [("x", "f4"), ("n", "i8")])), [{"x": 4.7, "n": 1}])


COLUMNS = [np.array, pd.Series, pd.Index, pd.array, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("column", [*COLUMNS, lambda values: Stream(pa.chunked_array([values]))])
@pytest.mark.parametrize("values", [[2, 3], ["2", "3"]])
def test_a_column_is_a_list_of_ids_or_of_members(column, values):
    collection = collection_of([{"a": type(values[0])(a)} for a in range(4)])
    assert matching(collection, {"$in": column(values)}) == [2, 3]
    assert [hit.id for hit in collection.search([1], exclude=column(values))] == ["0", "1"]
    assert collection.delete(column(values)) == 2


@pytest.mark.parametrize("column", [pd.Series, pd.array, pl.Series, pa.array])
def test_a_null_in_a_column_is_no_id_and_no_member(column):
    collection = collection_of([{"a": None}])
    with refused("row 1 of ids is missing", row=1):
        collection.delete(column(["0", None]))
    with refused("missing value"):
        collection.delete(where={"a": {"$nin": column(["x", None])}})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (NAME, str(NAME)),
        (Path("a/b"), "a/b"),
        (Choice.TEXT, "text"),
        (Decimal("7.0"), "7"),
        (pa.scalar("cell"), "cell"),
    ],
)
def test_a_uuid_or_the_like_is_an_id_in_every_call(name, text):
    collection = nf.Collection(device="cpu")
    collection.add(name, [1])
    collection.upsert([name, "other"], [[1], [1]])
    collection.update(name, {"a": 1})
    assert name in collection
    assert [(record.id, record.metadata) for record in collection.get(name)] == [(text, {"a": 1})]
    for exclude in (name, [name], [[name]], pd.Series([name])):
        assert [hit.id for hit in collection.search([[1]], exclude=exclude)[0]] == ["other"]
    assert collection.delete({name}) == 1


def test_an_update_leaves_alone_the_keys_of_missing_cells():
    collection = collection_of([{"a": 1, "b": 1}] * 3)
    collection.update([0, 1], pd.DataFrame({"a": [2.5, None], "b": [None, "x"]}))
    collection.update(2, {"a": float("nan"), "b": None})
    assert [record.metadata for record in collection.get(range(3))] == [
        {"a": 2.5, "b": 1},
        {"a": 1, "b": "x"},
        {"a": 1, "b": None},
    ]
