"""scikit-learn's KNeighborsTransformer, on a Corpus.

make_pipeline(KNeighborsTransformer(n_neighbors=91), TSNE(metric="precomputed", init="random"))
"""

# ruff: noqa: N803 (scikit-learn's name for the samples is `X`.)

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearfield._core import Corpus, Hnsw, Neighbors, Quantized
from nearfield._errors import InvalidArgument, bad_argument
from nearfield._optional import imports_for

with imports_for(__name__, "scikit-learn", ["scipy", "sklearn"]):
    from scipy import sparse
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["KNeighborsTransformer"]

_Array = NDArray[Any]
_DTYPES = [np.float64, np.float32]
_ROWS_FOR_CENTER = 1000


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Transforms samples into the sparse graph of their nearest neighbours among the fitted ones.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether an edge holds its distance, or 1. As in scikit-learn, a fitted sample is its own
        nearest neighbour, and "distance" gives each sample one more than `n_neighbors`.
    n_neighbors : int
    metric : {"euclidean", "cosine"}
        The cosine distance is 1 minus the similarity.
    index, storage, device
        As for a Corpus. With the defaults, the graph is exact.
    recall : float, optional
        As in Corpus.search: the share of the true neighbours that an approximate search finds.

    Attributes
    ----------
    n_samples_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: str = "euclidean",
        index: str | Hnsw = "flat",
        storage: str | Quantized = "f32",
        recall: float | None = None,
        device: str = "auto",
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.index = index
        self.storage = storage
        self.recall = recall
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Indexes the samples. `y` is ignored."""
        self._edges_per_sample()
        if self.metric not in ("euclidean", "cosine"):
            raise bad_argument("metric", self.metric, '"euclidean" or "cosine"')
        samples = validate_data(self, X, dtype=_DTYPES)
        # Centring keeps distances, and lets float32 resolve them in data far from the origin.
        some = samples[:: len(samples) // _ROWS_FOR_CENTER + 1]
        self._center = np.quantile(some, 0.5, axis=0, method="lower")
        self._corpus = Corpus(
            samples - self._center if self.metric == "euclidean" else samples,
            metric=self.metric,
            storage=self.storage,
            index=self.index,
            device=self.device,
        )
        self.n_samples_fit_ = self._n_features_out = len(samples)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[_Array, _Array] | _Array:
        """The distances and the indices of each sample's neighbours, nearest first.

        Without `X`, the samples are the fitted ones, and each is left out of its own neighbours.
        """
        count = _checked_count(self.n_neighbors if n_neighbors is None else n_neighbors)
        distances, indices = self._nearest(X, count)
        return (distances, indices) if return_distance else indices

    def transform(self, X: Any) -> Any:
        """The graph as a CSR matrix, of samples by fitted samples."""
        check_is_fitted(self)
        if X is None:
            raise bad_argument("X", X, "an array of samples")
        return self._graph(*self._nearest(X, self._edges_per_sample()))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fits, and returns the graph. Each sample is first in its own row, even among copies."""
        distances, indices = self.fit(X)._nearest(None, self._edges_per_sample() - 1)
        selves = np.arange(self.n_samples_fit_)
        return self._graph(np.insert(distances, 0, 0, axis=1), np.column_stack([selves, indices]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _edges_per_sample(self) -> int:
        if self.mode not in ("distance", "connectivity"):
            raise bad_argument("mode", self.mode, '"distance" or "connectivity"')
        return _checked_count(self.n_neighbors) + (self.mode == "distance")

    def _nearest(self, X: Any, count: int) -> tuple[_Array, _Array]:
        check_is_fitted(self)
        if (needed := count + (X is None)) > self.n_samples_fit_:
            raise InvalidArgument(
                f"the search needs {needed} fitted samples, but n_samples_fit = "
                f"{self.n_samples_fit_}; lower n_neighbors"
            )
        corpus, is_euclidean = self._corpus, self._corpus.metric == "euclidean"
        found: Neighbors
        if X is None:
            dtype = self._center.dtype
            found = corpus.neighbors(max(count, 1), recall=self.recall)
        else:
            samples = validate_data(self, X, dtype=_DTYPES, reset=False)
            dtype = samples.dtype
            queries = samples - self._center if is_euclidean else samples
            found = corpus.search(queries, count, recall=self.recall)
        scores = found.scores[:, :count].astype(dtype)
        return scores if is_euclidean else 1 - scores, found.rows[:, :count]

    def _graph(self, distances: _Array, indices: _Array) -> Any:
        values = distances if self.mode == "distance" else np.ones_like(distances)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        wants_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if wants_array else sparse.csr_matrix)(
            (values.ravel(), indices.ravel(), starts), shape=(len(indices), self.n_samples_fit_)
        )


def _checked_count(n_neighbors: object) -> int:
    if not isinstance(n_neighbors, Integral) or int(n_neighbors) < 1:
        raise bad_argument("n_neighbors", n_neighbors, "an integer of at least 1")
    return int(n_neighbors)
