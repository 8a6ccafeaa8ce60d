// The fixture of the tests of graphs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compute/graph.h"
#include "support/device_test.h"

namespace nearfield::test {

class GraphTest : public DeviceTest {
 protected:
  /// A dimension high enough that a walk at the usual `ef` misses a few rows.
  [[nodiscard]] static std::size_t dim() { return sized(16, 6); }
  [[nodiscard]] static Hnsw settings();

  /// By how much the recalls of two equally good graphs may differ, over `some_queries`.
  [[nodiscard]] static double leeway() { return static_cast<double>(sized(1, 4)) / 100; }
  [[nodiscard]] Vectors some_queries() { return random().vectors(sized(400, 16), dim()); }

  [[nodiscard]] Corpus make_graph(const Vectors& rows, Format format = kDistance,
                                  const Hnsw& hnsw = settings()) const;

  /// Searches with Method::kWalk, and fails the test if any query was answered by a scan instead.
  [[nodiscard]] Neighbors walk(const Corpus& corpus, const Vectors& queries, std::size_t k = 10,
                               SearchOptions options = {}) const;

  /// The recall of such a walk at k = 10. Fails the test unless it finds as many rows as an exact
  /// search does.
  [[nodiscard]] double recall(const Corpus& corpus, const Vectors& queries,
                              const SearchOptions& options = {}) const;

  static constexpr Format kDistance{.metric = Metric::kEuclidean};
};

/// A corpus's graph, on the host.
[[nodiscard]] compute::Graph graph_of(const Corpus& corpus);

/// All the words of that graph.
[[nodiscard]] std::vector<std::uint32_t> graph_words(const Corpus& corpus);

/// Whether the corpus's graph meets every invariant of compute::Graph.
[[nodiscard]] Verdict has_sound_graph(const Corpus& corpus);

/// Whether the rows that were found are eligible, distinct, rightly scored and in order, whether or
/// not they are the best.
[[nodiscard]] Verdict is_truthful(const Neighbors& found, const Oracle& oracle,
                                  const Vectors& queries, const Request& request = {});

}  // namespace nearfield::test

/// Declares a suite of TEST_P tests of graphs that run on each expected device.
#define NEARFIELD_GRAPH_SUITE(Suite)                                \
  using Suite = GraphTest; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(expected_devices()), DeviceTest::name)
