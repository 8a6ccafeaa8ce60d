"""kmeans, and Corpus.duplicates."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import nearfield as nf
from support import METRICS, ROWS, normal, refused


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def costs(rows, centroids, metric):
    """What each row would add to the inertia in each cluster."""
    rows, centroids = np.float64(rows), np.float64(centroids)
    if metric == "euclidean":
        return cdist(rows, centroids, "sqeuclidean")
    rows = unit(rows) if metric == "cosine" else rows
    return np.linalg.norm(rows, axis=1, keepdims=True) - rows @ centroids.T


def check_clusters(found, rows, k, metric="euclidean"):
    assert found.centroids.shape == (k, rows.shape[1])
    assert_array_equal(np.unique(found.labels), range(k))
    table = costs(rows, found.centroids, metric)
    own = table[np.arange(len(rows)), found.labels]
    assert_allclose(own, table.min(axis=1), rtol=1e-5, atol=1e-5)
    assert found.inertia == pytest.approx(own.sum(), rel=1e-5, abs=1e-6 * len(rows))
    if metric != "euclidean":
        assert_allclose(np.linalg.norm(found.centroids, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "k"), [(300, 7), (4000, 256)])
def test_each_centroid_ends_as_the_mean_of_the_rows_nearest_to_it(device, metric, count, k):
    rows = normal(count, 6) * np.linspace(0.5, 2, count)[:, None]
    found = nf.kmeans(rows, k, metric=metric, iterations=200, device=device)
    check_clusters(found, rows, k, metric)
    pulls = unit(rows) if metric == "cosine" else rows
    means = np.array([pulls[found.labels == cluster].mean(axis=0) for cluster in range(k)])
    assert_allclose(found.centroids, means if metric == "euclidean" else unit(means), atol=1e-6)


@pytest.mark.parametrize("k", [20, 256])
def test_each_iteration_lowers_the_inertia(device, k):
    rows = normal(3000, 6)
    runs = [nf.kmeans(rows, k, iterations=count, device=device) for count in range(3)]
    for found in runs:
        check_clusters(found, rows, k)
    assert runs[0].inertia > runs[1].inertia > runs[2].inertia


@pytest.mark.parametrize(("blobs", "rows"), [(3, 500), (10, 2000), (100, 20_000)])
@pytest.mark.parametrize("seed", range(3))
def test_the_seeding_finds_every_blob_of_sorted_rows(device, blobs, rows, seed):
    generator = np.random.default_rng(seed)
    shares = np.linspace(1, 5, blobs)
    truth = np.sort(generator.choice(blobs, rows, p=shares / shares.sum()))
    vectors = 6 * normal(blobs, 32, seed=seed)[truth] + normal(rows, 32, seed=9)
    labels = nf.kmeans(vectors, blobs, seed=seed, device=device).labels
    assert len(set(zip(truth, labels, strict=True))) == blobs


def test_a_seed_gives_the_same_bits_with_any_threads(device):
    rows = normal(17_000, 4)

    def run(threads, seed):
        nf.configure(threads=threads)
        return pickle.dumps(nf.kmeans(rows, 256, iterations=3, seed=seed, device=device))

    try:
        assert run(1, seed=0) == run(3, seed=0) != run(3, seed=1)
    finally:
        nf.configure(threads=0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("iterations", [0, 20])
@pytest.mark.parametrize(("distinct", "k"), [(1, 5), (6, 10), (10, 10), (40, 120)])
def test_no_cluster_is_empty_among_copies(device, metric, iterations, distinct, k):
    rows = np.tile(ROWS[:distinct], (120 // distinct, 1))
    found = nf.kmeans(rows, k, metric=metric, iterations=iterations, device=device)
    check_clusters(found, rows, k, metric)
    assert found.inertia < 1e-3


def test_rare_rows_that_the_seeding_does_not_sample_get_their_clusters(device):
    rows = np.zeros((100_000, 2), np.float32)
    rows[50_000:50_008, 0] = np.arange(1, 9)
    found = nf.kmeans(rows, 9, iterations=0, device=device)
    assert found.inertia == 0
    assert sorted(found.centroids[:, 0]) == list(range(9))


@pytest.mark.parametrize("rows", [[[1, 0], [-1, 0]], [[0, 0], [0, 0]]])
def test_rows_without_a_common_direction_still_get_a_unit_centroid(device, rows):
    check_clusters(nf.kmeans(rows, 1, metric="dot", device=device), np.array(rows), 1, "dot")


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_the_scale_of_the_rows_does_not_matter(device, scale):
    expected = nf.kmeans(ROWS, 4, device=device)
    found = nf.kmeans(ROWS * scale, 4, device=device)
    assert_array_equal(found.labels, expected.labels)
    assert found.inertia == pytest.approx(expected.inertia * scale**2, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "rows", [ROWS.astype(np.float16), np.asfortranarray(ROWS)[::-1], np.int8(ROWS * 9)]
)
def test_any_type_and_layout_is_clustered_as_float32(device, rows):
    expected = nf.kmeans(np.ascontiguousarray(rows, np.float32), 5, device=device)
    assert_array_equal(nf.kmeans(rows, 5, device=device).centroids, expected.centroids)


def test_clusters_of_rows_on_a_gpu_stay_there(upload, gpu):
    expected = nf.kmeans(ROWS, 5, device=gpu)
    found = nf.kmeans(upload(ROWS), 5)
    assert_array_equal(found.labels.to_host(), expected.labels)
    assert_array_equal(found.centroids.to_host(), expected.centroids)
    assert isinstance(nf.kmeans(upload(ROWS), 5, output="host").labels, np.ndarray)


def test_clusters_print_and_pickle():
    found = pickle.loads(pickle.dumps(nf.kmeans([[0], [2], [10]], 2)))
    assert repr(found) == "<Clusters: 2 of 3 rows, with inertia 2>"
    assert found.centroids[found.labels].tolist() == [[1], [1], [10]]


@pytest.mark.parametrize(
    ("rows", "options", "says", "row"),
    [
        ([[1], [2]], {"k": 3}, "k is 3, .* number of rows, which is 2", None),
        (np.ones((0, 3)), {}, "number of rows, which is 0", None),
        ([[1], [np.nan]], {}, "row 1 has NaN", 1),
        ([[1], [0]], {"metric": "cosine"}, "row 1 is all zeros", 1),
        ([[1], [3e38]], {}, "row 1 is longer than", 1),
        ([[1]], {"metric": "hamming"}, "bits have no mean", None),
        ([[1]], {"iterations": -1}, "iterations is -1", None),
    ],
)
def test_kmeans_refuses_bad_input(device, rows, options, says, row):
    with refused(says, row):
        nf.kmeans(rows, **{"k": 1} | options, device=device)


def components(matches):
    labels = connected_components(matches, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("threshold", [0, 1.5, 4.5, 9.5])
def test_duplicates_are_the_connected_components(device, seed, threshold):
    """Crowds, heaps of copies, chains and lone rows, whose distances are exact."""
    generator = np.random.default_rng(seed)
    spreads, sizes = [0, 0, 0.5, 2, 4, 8, 60], generator.integers(100, 500, 7)
    parts = [
        generator.integers(-40, 40, 2) + spread * generator.normal(size=(size, 2))
        for spread, size in zip(spreads, sizes, strict=True)
    ]
    chain = parts[0][0] + np.arange(200)[:, None] * [1, 0]
    rows = np.concatenate([*parts, chain]).round()
    rows = generator.permutation(rows) if seed % 2 else rows
    corpus = nf.Corpus(rows, metric="euclidean", device=device)
    assert_array_equal(corpus.duplicates(threshold), components(cdist(rows, rows) <= threshold))


@pytest.mark.parametrize("index", ["flat", "hnsw"])
def test_duplicates_are_exact_in_any_storage_and_index(device, any_storage, index):
    corpus = nf.Corpus(ROWS, storage=any_storage, index=index, device=device)
    expected = components(corpus.scores(corpus.gather(range(len(ROWS)))) >= 0.55)
    assert 20 < len(set(expected)) < 280
    assert_array_equal(corpus.duplicates(0.55), expected)


def test_duplicates_under_the_other_metrics():
    assert nf.Corpus([[1, 2], [2, 1], [2, 4]]).duplicates(1).tolist() == [0, 1, 0]
    assert nf.Corpus([[1], [1], [-5], [5]], metric="dot").duplicates(5).tolist() == [0, 0, 2, 0]
    assert nf.Corpus([[255], [1], [3]], metric="hamming").duplicates(1).tolist() == [0, 1, 1]
    assert nf.Corpus(np.ones((0, 2))).duplicates(1).shape == (0,)
    with refused("threshold is NaN"):
        nf.Corpus([[1]]).duplicates(np.nan)


def test_duplicates_span_devices(device):
    rows = np.tile(ROWS[:3], (400, 1))
    assert_array_equal(nf.Corpus(rows, device=[device, device]).duplicates(1), [0, 1, 2] * 400)


@pytest.mark.parametrize("metric", ["euclidean", "hamming"])
def test_a_million_copies_of_two_rows_are_two_groups(device, metric):
    """Their pairs would take terabytes."""
    if metric == "hamming" and device.startswith("vulkan"):
        pytest.skip("Vulkan cannot hold packed bits")
    rows = np.tile([[0], [255]], (500_000, 1))
    assert_array_equal(nf.Corpus(rows, metric=metric, device=device).duplicates(1), rows[:, 0] > 0)


@pytest.mark.parametrize(
    ("call", "stage", "total"),
    [
        (lambda **options: nf.kmeans(ROWS, 3, iterations=4, **options), "kmeans", 4),
        (lambda **options: nf.Corpus(ROWS).duplicates(0.9, **options), "duplicates", len(ROWS)),
    ],
)
def test_both_calls_report_progress_and_can_be_stopped(call, stage, total):
    reports = []
    call(progress=lambda *report: reports.append(report))
    assert len(reports) > 2
    assert reports == sorted(reports)
    assert reports[-1] == (stage, total, total)
    with pytest.raises(ZeroDivisionError):
        call(progress=lambda *_: 1 / 0)
    with pytest.raises(nf.Timeout):
        call(timeout=0)
