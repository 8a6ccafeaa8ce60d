"""KNeighborsTransformer, against scikit-learn's checks and its own transformer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from support import QUERIES, ROWS, normal, refused

sklearn = pytest.importorskip("sklearn")

from sklearn import neighbors  # noqa: E402
from sklearn.manifold import TSNE  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.utils.estimator_checks import parametrize_with_checks  # noqa: E402

from nearfield.sklearn import KNeighborsTransformer  # noqa: E402


@parametrize_with_checks([KNeighborsTransformer()])
def test_the_estimator_checks_pass(estimator, check):
    check(estimator)


def assert_same_graph(graph, expected):
    assert (type(graph), graph.shape) == (type(expected), expected.shape)
    assert_array_equal(graph.indptr, expected.indptr)
    assert_array_equal(graph.indices, expected.indices)
    assert_allclose(graph.data, expected.data, atol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("n_neighbors", [1, 6])
def test_the_graph_is_scikit_learns(device, metric, mode, n_neighbors):
    settings = {"metric": metric, "mode": mode, "n_neighbors": n_neighbors}
    ours = KNeighborsTransformer(**settings, device=device)
    theirs = neighbors.KNeighborsTransformer(**settings)
    assert_same_graph(ours.fit_transform(ROWS), theirs.fit_transform(ROWS))
    assert_same_graph(ours.transform(QUERIES), theirs.transform(QUERIES))
    assert_allclose(ours.kneighbors(), theirs.kneighbors(), atol=1e-5)
    assert_array_equal(ours.kneighbors(QUERIES, 3, False), theirs.kneighbors(QUERIES, 3, False))


def test_float64_samples_far_from_the_origin_keep_their_neighbours():
    expected = neighbors.KNeighborsTransformer().fit_transform(ROWS)
    assert_same_graph(KNeighborsTransformer().fit_transform(np.float64(ROWS) + 1e9), expected)


@pytest.mark.parametrize("index", ["flat", "hnsw"])
def test_a_sample_is_its_own_first_neighbour_among_copies(index):
    transformer = KNeighborsTransformer(n_neighbors=2, index=index, recall=0.9)
    graph = transformer.fit_transform(np.repeat(ROWS[:20], 9, axis=0))
    assert_array_equal(graph.indices[::3], range(180))
    assert_array_equal(graph.data, np.zeros(180 * 3))


@pytest.mark.filterwarnings("error")
def test_tsne_takes_the_graph():
    blobs = np.arange(90) % 3
    samples = 20 * np.eye(3, 10)[blobs] + normal(90, 10)
    tsne = TSNE(metric="precomputed", init="random", perplexity=5, max_iter=300, random_state=0)
    picture = make_pipeline(KNeighborsTransformer(n_neighbors=16), tsne).fit_transform(samples)
    nearest = neighbors.NearestNeighbors(n_neighbors=1).fit(picture).kneighbors()[1][:, 0]
    assert (blobs[nearest] == blobs).mean() > 0.95


def test_the_graph_is_of_the_configured_sparse_type():
    if "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn has only sparse matrices")
    with sklearn.config_context(sparse_interface="sparray"):
        assert isinstance(KNeighborsTransformer().fit_transform(ROWS), sparse.csr_array)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"metric": "dot"}, "metric is"),
        ({"mode": "weights"}, "mode is"),
        ({"n_neighbors": 2.5}, "n_neighbors is 2.5"),
        ({"n_neighbors": 300}, "needs 301 fitted samples, but n_samples_fit = 300"),
    ],
)
def test_bad_settings_are_refused(settings, says):
    with refused(says):
        KNeighborsTransformer(**settings).fit_transform(ROWS)
