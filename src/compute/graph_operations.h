// The arguments of a device's operations on graphs. The graph is on the device and covers the first
// rows of the table, all of which are valid.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/buffer.h"
#include "compute/graph.h"
#include "compute/operations.h"

namespace nearfield::compute {

/// The beam width in the upper layers, which only *guide* a walk to its start in the base.
inline constexpr std::uint32_t kGuideWidth = 4;

/// Answers a scan approximately, by beam search. From the top layer down, a *beam* holds the best
/// rows so far. The best one not yet expanded adds its neighbours, until all are expanded.
///
/// In the base, only eligible rows take room in the beam, but ineligible ones that score well
/// enough are expanded too. Rows of the table that are not in the graph are all scored. So each
/// query has min(k, eligible) results before `least_merit` applies, and their scores are direct
/// ones. If the table has a sketch, the walk may rank by that, as SketchWalk says.
struct WalkArgs {
  ScanArgs scan{};
  const Graph* graph = nullptr;
  std::uint32_t ef = 0;  ///< The beam width in the base: at least 1, and at least min(k, rows).
  /// The visit budget. A query may fall back to an exact scan once its walk has scored this many
  /// rows, or if the device has no room for the walk.
  std::uint32_t budget = 0;
  double share = 1;  ///< The estimated fraction of the rows that is eligible.
  /// The next four say when a filter makes a walk cost more than a scan. A device may ignore them.
  /// A walk may give up once it has scored this many rows without finding `ef` eligible ones.
  std::uint32_t patience = UINT32_MAX;
  /// For an uncounted mask: if a smaller fraction of the rows passes, scan rather than walk.
  double least_share = 0;
  /// The most queries that are worth a second walk, with more room for ineligible rows.
  std::uint32_t most_retried = UINT32_MAX;
  /// If more queries than this give up, one scan for the whole batch beats a scan for each of them.
  std::uint32_t most_given_up = UINT32_MAX;
  /// In and out, optional: a uint32, initially 0, that counts the queries that fell back to a scan.
  Buffer given_up{};
};

/// Finds candidate neighbours for a build: for each of some stored rows, walks to the rows of one
/// layer that are closest to it, by compute::closeness.
struct ProbeArgs {
  const RowTable* table = nullptr;
  const Graph* graph = nullptr;
  std::uint32_t layer = 0;
  /// The walk descends through the layers from the top down to this one. Every row that can be
  /// reached in them must also be in `layer`.
  std::uint32_t lowest_guide = 1;
  Buffer rows{};  ///< uint32.
  std::uint32_t count = 0;
  /// Optional: a bitmap of the rows that may be found. A walk that meets too many others may find
  /// none.
  Buffer mask{};
  std::uint32_t ef = 0;     ///< At most kMaxEfConstruction.
  Buffer found{};           ///< Out: `width` keys for each of the rows, best first, then kNoKey.
  std::uint32_t width = 0;  ///< At most `ef`.
};

/// The most candidates that a list is chosen from.
inline constexpr std::uint32_t kMostCandidates = 512;

/// Adds rows to one layer, in which no edge leads to them yet.
///
/// Each row takes its candidates best first, skips those that a neighbour so far covers (see
/// linking.h), and stops at m. If that leaves fewer than fewest_edges, it adds covered ones. Each
/// neighbour gets a reverse edge; if its list overflows, it is pruned by the same rule. A row whose
/// best candidate is its duplicate gets that edge alone, and no reverse edge. The result is
/// deterministic.
struct LinkArgs {
  const RowTable* table = nullptr;
  const Graph* graph = nullptr;  ///< Its lists change.
  std::uint32_t layer = 0;
  Buffer rows{};  ///< uint32.
  std::uint32_t count = 0;
  Buffer candidates{};      ///< As ProbeArgs::found.
  std::uint32_t width = 0;  ///< At most kMostCandidates.
};

/// Makes up for the edges that rows lost, in one layer, when others were taken out of a graph.
///
/// A row's candidates are its neighbours and those of the neighbours that it lost (as in Singh and
/// others' FreshDiskANN). They are pruned as for LinkArgs. The row keeps its edges, and gains those
/// that pruning chose, with their reverse edges. The result is deterministic.
struct MendArgs {
  const RowTable* table = nullptr;
  const Graph* graph = nullptr;  ///< Its lists change.
  std::uint32_t layer = 0;
  Buffer rows{};  ///< uint32.
  std::uint32_t count = 0;
  const Graph* old_graph = nullptr;
  Buffer old_rows{};  ///< uint32: each row's number in the old graph.
  Buffer new_rows{};  ///< uint32: each old row's number in the graph, or kNoRow.
};

/// One or more steps of a search for reachable rows: follows the base edges of the rows that are
/// reached but not yet followed.
struct SpreadArgs {
  const Graph* graph = nullptr;
  Buffer reached{};   ///< In and out: a bitmap in uint32 words, whose spare bits are zero.
  Buffer followed{};  ///< In and out: a bitmap like `reached`.
  Buffer advanced{};  ///< Out: a uint32, set to 1 if any row was followed, else left alone.
};

/// Makes unreachable rows reachable. Each gets a path from its *anchor*, a row that is not one of
/// them. The rows of one anchor become a chain that starts at it and, if the chain displaces one of
/// the anchor's edges, ends where that edge did. So no path is cut, except some that went through
/// the spliced rows.
struct SpliceArgs {
  const Graph* graph = nullptr;  ///< Its base lists change.
  Buffer edges{};                ///< Edges from the anchors to the rows, ascending.
  std::size_t count = 0;
};

}  // namespace nearfield::compute
