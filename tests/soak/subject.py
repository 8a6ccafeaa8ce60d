"""One collection under test: random writes, and reads that are held to the model."""

import numpy as np

import nearfield as nf
from soak.model import (
    ABSENT,
    DIM,
    GROUPS,
    IDS_EACH,
    VECTORS,
    WRITERS,
    Model,
    joined,
    metadata_of,
)

K = 10


class Subject:
    def __init__(self, path, device, mmap=None, **settings):
        self.path, self.device, self.mmap, self.model = path, device, mmap, Model()
        self.collection = nf.Collection(
            path, dim=DIM, metric="euclidean", device=device, mmap=mmap, **settings
        )
        self._open_the_others()
        self.name = f"{' '.join(settings.values())} {'on a file' if path else 'in memory'}"
        self.found = self.wanted = 0

    def _open_the_others(self):
        """On a file, each writer has a collection of its own, and there are two readers."""

        def opened(**options):
            if not self.path:
                return self.collection
            return nf.Collection(self.path, device=self.device, mmap=self.mmap, **options)

        self.writers = [self.collection, *(opened() for _ in range(1, WRITERS))]
        self.reader, self.follower = opened(read_only=True), opened(read_only=True, follow=True)

    def close(self):
        for collection in (*self.writers, self.reader, self.follower):
            collection.close()

    def reopen(self):
        """Nothing else may be running."""
        if self.path:
            self.close()
            picks, _ = joined(self.model.acknowledged)
            assert nf.Collection.check(self.path) == (picks != ABSENT).sum()
            self.collection = nf.Collection(self.path, device=self.device, mmap=self.mmap)
            self._open_the_others()
        self.collection.settle()  # So that memory is not measured in the middle of a compaction.
        self.check_records(self.collection)

    def write(self, writer, random):
        """Makes one write among the writer's own ids, and returns its name."""
        state, collection = self.model.acknowledged[writer].copy(), self.writers[writer]
        own = random.choice(IDS_EACH, random.choice([1, 30, 600]), replace=False)
        was_live = state.picks != ABSENT
        group, luck = int(random.integers(GROUPS)), random.random()
        where = {"writer": writer, "group": group}

        def commit(call):
            return self.model.write(writer, state, call)

        if luck < 0.6:
            replaces = luck < 0.01
            if replaces:
                state.picks[state.groups == group] = ABSENT
            picks = state.picks[own] = random.integers(len(VECTORS), size=len(own))
            groups = state.groups[own] = random.integers(GROUPS, size=len(own))
            ids = own + writer * IDS_EACH
            metadata = list(map(metadata_of, ids, picks, groups))
            options = {"replace_where": where} if replaces else {}
            commit(lambda: collection.upsert(ids, VECTORS[picks], metadata, **options))
            return "upserts"
        if luck < 0.85:
            own = own[was_live[own]]
            state.groups[own] = group
            updated = commit(lambda: collection.update(own + writer * IDS_EACH, {"group": group}))
            assert updated == len(own)
            return "updates"
        if luck < 0.995:
            by_filter = luck > 0.985
            state.picks[state.groups == group if by_filter else own] = ABSENT
            chosen = {"where": where} if by_filter else {"ids": own + writer * IDS_EACH}
            deleted = commit(lambda: collection.delete(**chosen))
            assert deleted == was_live.sum() - (state.picks != ABSENT).sum()
            return "deletes"
        if luck < 0.997:
            collection.settle()
            return "settlings"
        collection.compact()
        return "explicit compactions"

    def read(self, random):
        """Makes one read, and returns its name."""
        luck = random.random()
        if luck < 0.01:
            self.check_records(self.collection)
            return "listings"
        if luck < 0.05 and self.path:
            self.check_search(self._refreshed_reader, random, exact=True)
            return "refreshes"
        if luck < 0.09 and self.path:
            self.check_search(lambda: self.follower, random, exact=True)
            return "searches"
        self.check_search(lambda: self.collection, random, exact=luck < 0.5)
        return "searches"

    def _refreshed_reader(self):
        self.reader.refresh()
        return self.reader

    def check_records(self, collection):
        records, moments = self.model.read(lambda: list(collection.records()))
        ids = [int(record.id) for record in records]
        held = np.full((2, WRITERS * IDS_EACH), ABSENT)
        held[:, ids] = [[record.metadata[key] for record in records] for key in ("pick", "group")]
        assert len(set(ids)) == len(ids)
        assert any(
            (held[0] == picks).all() and (held[1, ids] == groups[ids]).all()
            for picks, groups in moments
        ), f"{self.name}: the records are those of no moment"
        vectors = np.reshape([record.vector for record in records], (-1, DIM))
        assert (vectors == VECTORS[held[0, ids]]).all()

    def check_search(self, opened, random, exact):
        query, bound = VECTORS[random.integers(len(VECTORS))], int(random.integers(1, GROUPS + 1))
        where = {"group": {"$lt": bound}} if bound < GROUPS else None
        walks = not exact and self.collection.info().index == "hnsw"
        options = {"exact": exact, "method": "walk" if walks else None, "ef": 100}
        hits, moments = self.model.read(lambda: opened().search(query, K, where=where, **options))
        ids, scores = [int(hit.id) for hit in hits], [hit.score for hit in hits]
        assert len(set(ids)) == len(ids)
        distances = np.sqrt(((VECTORS - query) ** 2).sum(axis=1))
        for picks, groups in moments:
            passes = (picks != ABSENT) & (groups < bound)
            metadata = list(map(metadata_of, ids, picks[ids], groups[ids]))
            if not passes[ids].all() or metadata != [hit.metadata for hit in hits]:
                continue
            best = np.sort(distances[picks[passes]])[:K]
            if len(best) != len(hits) or not (walks or np.allclose(scores, best, 1e-6)):
                continue
            np.testing.assert_allclose(scores, distances[picks[ids]], 1e-6)
            if walks and hits:
                self.found += (distances[picks[ids]] <= best[-1]).sum()
                self.wanted += len(best)
            return
        raise AssertionError(f"{self.name}: {hits} are the hits of no moment")
