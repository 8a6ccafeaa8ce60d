"""Qdrant's ids, writes of points, retrieve, scroll and count."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import nearfield as nf
from server.rest import DOT, Rest, having, point

UUID = "550e8400-e29b-41d4-a716-446655440000"
WORDS = {"indices": [2, 9], "values": [0.5, 2]}


@pytest.fixture
def docs(server, name):
    return Rest(server, name).create()


@pytest.fixture
def named(server, name):
    multi = DOT | {"multivector_config": {"comparator": "max_sim"}}
    return Rest(server, name).create({"a": DOT, "m": multi}, sparse_vectors={"s": {}})


def served_id(record_id):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, record_id))


def record_ids(docs):
    with nf.Collection(docs.path, read_only=True, device="cpu") as collection:
        return sorted(record.id for record in collection.records())


def test_every_spelling_of_a_uuid_is_one_point(docs):
    for spelling in (UUID.upper(), UUID.replace("-", ""), f"urn:uuid:{UUID}", f"{{{UUID}}}"):
        docs.upsert(point(spelling, said=spelling))
        assert docs.payloads() == {UUID: {"said": spelling}}
    docs.upsert(point(0), point(2**64 - 1))
    assert record_ids(docs) == ["0", str(2**64 - 1), UUID]


@pytest.mark.parametrize("bad", ["7", "shoe", -1, 1.5, True, UUID[:-1], UUID.replace("5", "g")])
def test_an_id_that_qdrant_forbids_is_refused(docs, bad):
    assert "points[0].id" in docs.error("PUT", "/points", {"points": [point(bad)]})


@pytest.mark.parametrize("original", ["shoe", "007", str(2**64), "Größe", UUID.upper()])
def test_any_record_is_one_point_to_read_and_write(docs, original):
    is_uuid = original.lower() == UUID
    served = UUID if is_uuid else served_id(original)
    extra = {} if is_uuid else {"nearfield_id": original}
    docs.upsert(point(served_id("other")))
    with nf.Collection(docs.path, device="cpu") as collection:
        collection.upsert([original], [[0, 1]], [{"size": 1}])
        read = docs.call("GET", f"/points/{served}")
        assert read == {"id": served, "payload": {"size": 1} | extra, "vector": [0, 1]}
        assert docs.ids(filter={"must": [{"has_id": [served]}]}) == [served]
        assert docs.ids(filter=having("nearfield_id", original)) == ([] if is_uuid else [served])
        assert docs.nearest([0, 1], filter={"must": [{"has_id": [served]}]}) == [(served, 1)]

        docs.upsert(read)
        collection.compact()
        docs.call("POST", "/points/payload", {"points": [served], "payload": {"size": 2}})
        docs.call("PUT", "/points/vectors", {"points": [{"id": served, "vector": [2, 2]}]})
        assert len(collection) == 2
        [record] = collection.get([original])
        assert (record.metadata, list(record.vector)) == ({"size": 2}, [2, 2])

        docs.call("POST", "/points/delete", {"points": [served]})
        assert original not in collection


def test_both_forms_of_upsert_take_every_kind_of_vector(named):
    unsorted = {"indices": [9, 2], "values": [2, 0.5]}
    named.upsert(point(1, {"a": [1, 2], "s": unsorted}), point(2, {"m": [[1, 2], [3, 4]]}))
    batch = {"ids": [3, 4], "vectors": {"s": [WORDS, WORDS]}, "payloads": [None, {"x": 1.0}]}
    named.call("PUT", "/points", {"batch": batch})
    assert named.vectors() == {
        1: {"a": [1, 2], "s": WORDS},
        2: {"m": [[1, 2], [3, 4]]},
        3: {"s": WORDS},
        4: {"s": WORDS},
    }
    found = named.call("POST", "/points", {"ids": [4, 9, 1, 4], "with_vector": ["a"]})
    assert found == [
        {"id": 4, "payload": {"x": 1.0}, "vector": {}},
        {"id": 1, "payload": {}, "vector": {"a": [1, 2]}},
    ]


def test_an_unnamed_multi_vector_is_a_plain_matrix(server, name):
    docs = Rest(server, name).create(DOT | {"multivector_config": {"comparator": "max_sim"}})
    docs.upsert(point(1, [[1, 2], [3, 4]]))
    assert docs.vectors() == {1: [[1, 2], [3, 4]]}
    assert docs.nearest([[1, 0]]) == [(1, 3)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (point(2, {"a": [1]}), "expected dim: 2, got 1"),
        (point(2, {"a": [1, "x"]}), "points[1].vector.a"),
        (point(2, {"a": [1, 1e39]}), "float32"),
        (point(2, {"a": WORDS}), "is dense"),
        (point(2, {"b": [1, 2]}), "Not existing vector name error: b"),
        (point(2, {"m": []}), "points[1].vector.m"),
        (point(2, {"s": {"indices": [1, 1], "values": [1, 2]}}), "unique"),
        (point(2, {"s": {"indices": [1], "values": []}}), "1 indices, but 0 values"),
        (point(2, {"s": {"text": "shoe", "model": "bm25"}}), "a Document"),
        (point(2, {"image": "shoe.png", "model": "clip"}), "an Image"),
        (point(2, {}) | {"payload": [1]}, "must be an object"),
        (point(2, {}, text="x" * 2**20), "limit"),
    ],
)
def test_one_bad_point_fails_the_whole_upsert(named, bad, message):
    assert message in named.error("PUT", "/points", {"points": [point(1, {"a": [1, 2]}), bad]})
    assert named.ids() == []


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({}, [1, 2, 3]),
        ({"update_mode": "insert_only"}, [3]),
        ({"update_mode": "update_only"}, [1, 2]),
        ({"update_filter": having("version", 1)}, [1, 3]),
        ({"update_filter": having("version", 1), "update_mode": "update_only"}, [1]),
    ],
)
def test_a_conditional_upsert_takes_the_last_of_each_id(docs, options, changed):
    docs.upsert(point(1, version=1), point(2, version=2))
    docs.upsert(*[point(n, version=version) for version in (8, 9) for n in (1, 2, 3)], **options)
    assert docs.ids(filter=having("version", 9)) == changed
    assert docs.ids(filter=having("version", 8)) == []


def test_racing_conditional_upserts_have_one_winner(docs):
    docs.upsert(point(1, version=0))

    def claim(number):
        docs.upsert(point(1, version=1, by=number), update_filter=having("version", 0))
        return docs.payloads()[1]["by"]

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(claim, range(8)))) == 1


def test_vectors_are_updated_and_deleted_one_by_one(named):
    named.upsert(point(1, {"a": [1, 2], "s": WORDS}, kind="x"), point(2, {"a": [3, 4]}))
    changes = [{"id": 1, "vector": vector} for vector in ({"a": [0, 0]}, {"m": [[5, 6]]})]
    changes += [{"id": number, "vector": {"a": [7, 8]}} for number in (1, 2)]
    named.call("PUT", "/points/vectors", {"points": changes, "update_filter": having("kind", "x")})
    assert named.vectors() == {1: {"a": [7, 8], "m": [[5, 6]], "s": WORDS}, 2: {"a": [3, 4]}}

    named.call("POST", "/points/vectors/delete", {"filter": {}, "vector": ["s", "m"]})
    named.call("POST", "/points/vectors/delete", {"points": [2, 2], "vector": ["a"]})
    assert named.vectors() == {1: {"a": [7, 8]}, 2: {}}
    assert named.payloads() == {1: {"kind": "x"}, 2: {}}


def test_payloads_are_set_overwritten_deleted_and_cleared(docs):
    docs.upsert(*[point(number, a={"b": 1}, n=number) for number in range(4)])
    docs.call("POST", "/points/payload", {"points": [0], "key": "a", "payload": {"c": 2}})
    docs.call("PUT", "/points/payload", {"filter": having("n", 1), "payload": {"z": None}})
    docs.call("POST", "/points/payload/delete", {"points": [2], "keys": ["a.b", "n"]})
    docs.call("POST", "/points/payload/clear", {"filter": having("n", 3)})
    expected = {0: {"a": {"b": 1, "c": 2}, "n": 0}, 1: {"z": None}, 2: {"a": {}}, 3: {}}
    assert docs.payloads() == expected

    missing = docs.error("POST", "/points/payload/clear", {"points": [0, 9]}, status=404)
    assert "No point with id 9" in missing
    assert "shard_key" in docs.error("POST", "/points/delete", {"points": [0], "shard_key": "a"})
    assert "either" in docs.error("POST", "/points/delete", {})
    assert docs.payloads() == expected

    docs.call("POST", "/points/delete", {"filter": {}})
    assert docs.call("POST", "/points/count", {}) == {"count": 0}


@pytest.mark.parametrize("first", ["[]", "null"])
def test_a_member_that_is_given_twice_is_refused(docs, first):
    docs.upsert(point(1))
    body = f'{{"filter": {{"must": {first}, "must": [{{"has_id": [9]}}]}}}}'
    assert '"must" twice' in docs.error("POST", "/points/delete", content=body)
    assert docs.ids() == [1]


def test_a_long_name_is_not_copied_for_each_value_under_it(server, name):
    vectors = {"é" * 10_000: DOT | {"on_disk": 1}}
    message = Rest(server, name).error("PUT", "", {"vectors": vectors})
    assert message == f"...{'é' * 56}.on_disk must be true or false"


def test_a_batch_is_one_commit_whose_operations_see_each_other(docs):
    docs.upsert(point(1, state="old"))
    operations = [
        {"upsert": {"points": [point(2, state="new"), point(3, state="old")]}},
        {"delete": {"filter": having("state", "old")}},
        {"set_payload": {"filter": having("state", "new"), "payload": {"seen": True}}},
        {"update_vectors": {"points": [{"id": 2, "vector": [5, 5]}]}},
    ]
    too_late = {"clear_payload": {"points": [1]}}
    docs.error("POST", "/points/batch", {"operations": [*operations, too_late]}, status=404)
    assert docs.payloads() == {1: {"state": "old"}}

    assert len(docs.call("POST", "/points/batch", {"operations": operations})) == 4
    assert docs.scroll(with_vector=True) == [point(2, [5, 5], state="new", seen=True)]


@pytest.mark.parametrize("kept", [None, 1, 40])
def test_scrolling_follows_qdrant_s_order_while_points_come_and_go(docs, kept):
    """With a filter, `kept` in 50 points match."""
    rng = random.Random(0)
    live = {}

    def order(one):
        return isinstance(one, str), one

    def write(count):
        numbers = [rng.getrandbits(rng.choice([8, 64])) for _ in range(count)]
        uuids = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(count)]
        shares = {one: rng.randrange(50) for one in numbers + uuids}
        docs.upsert(*[point(one, share=share) for one, share in shares.items()])
        live.update(shares)
        gone = rng.sample(list(live), count)
        docs.call("POST", "/points/delete", {"points": gone})
        for one in gone:
            del live[one]

    write(400)
    where = kept and {"must": [{"key": "share", "range": {"lt": kept}}]}
    limit, offset = 3 if kept == 1 else 30, 0
    while offset is not None:
        page = docs.call(
            "POST", "/points/scroll", {"limit": limit, "offset": offset, "filter": where}
        )
        matches = [one for one, share in live.items() if share < (kept or 50)]
        rest = sorted((one for one in matches if order(one) >= order(offset)), key=order)
        assert [one["id"] for one in page["points"]] == rest[:limit]
        offset = page["next_page_offset"]
        assert offset == (rest[limit] if len(rest) > limit else None)
        write(10)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ('{"must": [{"has_id": null}]}', 'filter.must[0] has null for "has_id"'),
        ('{"must": [{"key": null, "match": null}]}', 'filter.must[0] has null for "key"'),
    ],
)
def test_a_filter_that_lost_its_condition_deletes_nothing(server, name, given, message):
    rest = Rest(server, name).create()
    rest.upsert(point(1), point(2))
    assert message in rest.error("POST", "/points/delete", content=f'{{"filter": {given}}}')
    assert rest.ids() == [1, 2]
