from contextlib import closing, contextmanager

import pytest
from pymilvus import DataType, MilvusClient, MilvusException


def connect(port, **options):
    """`dedicated` keeps the client from sharing another's connection."""
    return closing(MilvusClient(f"http://127.0.0.1:{port}", dedicated=True, **options))


def create(client, name, fields, indexes=None, *, key=DataType.INT64, functions=(), **options):
    """Creates, indexes and loads a collection whose primary key is "id".

    `fields` has the type and options of each other field, and `indexes` the metric or options of
    each index.
    """
    schema = client.create_schema(**options)
    length = {"max_length": 100} if key == DataType.VARCHAR else {}
    schema.add_field("id", key, is_primary=True, **length)
    for field, (data_type, settings) in fields.items():
        schema.add_field(field, data_type, **settings)
    for function in functions:
        schema.add_function(function)
    client.create_collection(name, schema=schema)
    if indexes:
        index(client, name, indexes)


def index(client, name, indexes):
    wanted = client.prepare_index_params()
    for field, given in indexes.items():
        options = {"metric_type": given} if isinstance(given, str) else given
        wanted.add_index(field, **{"index_type": "AUTOINDEX"} | options)
    client.create_index(name, wanted, sync=False)  # Or the client sleeps for half a second.
    client.load_collection(name)


def vector(dim=2, data_type=DataType.FLOAT_VECTOR, **options):
    return data_type, {"dim": dim, **options}


def ids(rows):
    return [row["id"] for row in rows]


def scores(hits):
    return [hit["distance"] for hit in hits]


@contextmanager
def refused(message, code=None):
    with pytest.raises(MilvusException, match=message) as caught:
        yield
    assert code in (None, caught.value.code)
    assert caught.value.code != 5, "an internal error"
