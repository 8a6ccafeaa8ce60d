"""A collection under a service's load: writes beside searches, many processes, and old age."""

from bench.case import Group
from bench.groups.service import ageing, capped, filter_keys, follower, opening, pauses, throughput
from bench.groups.service.files import Shape

GRAPHS = [Shape(records, index="hnsw") for records in (20_000, 200_000, 2_000_000)]
FLAT = [Shape(200_000), Shape(2_000_000)]
GRAPHS_WITH_CODES = [
    Shape(records, dim, storage="int8", index="hnsw")
    for records, dim in ((20_000, 128), (200_000, 128), (200_000, 768), (2_000_000, 128))
]
# A quarter of 200k x 128 originals would not hold the Python interpreter.
BITS = [Shape(200_000, 768, storage="bit"), Shape(2_000_000, storage="bit")]

SERVICE = Group(
    "service",
    "a collection on a file, under load",
    [
        *(shape.case("compactions on disk", pauses.on_disk) for shape in GRAPHS),
        *(shape.case("compactions in /dev/shm", pauses.with_free_syncs) for shape in GRAPHS),
        *(shape.case("two minutes of writes", throughput.flood) for shape in GRAPHS),
        *(shape.case("16 writing threads", throughput.many_threads) for shape in FLAT),
        *(shape.case("opening mapped", opening.first_answer) for shape in GRAPHS_WITH_CODES),
        *(shape.case("four readers", opening.shared_memory) for shape in GRAPHS_WITH_CODES),
        *(shape.case("1-bit rows under a cap", capped.search) for shape in BITS),
        *(shape.case("a follower", follower.catch_up) for shape in GRAPHS),
        *(shape.case("five replacements", ageing.replace_every_record) for shape in GRAPHS),
        Shape(20_000).case("260 keys in filters", filter_keys.take_turns),
    ],
)
