// The rules by which rows are linked, shared by every back end.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "base/portable.h"
#include "compute/codes.h"
#include "compute/graph.h"
#include "compute/scoring.h"
#include "nearfield/types.h"

namespace nearfield::compute {

/// The metric from whose merit the *closeness* of two stored rows is derived.
NEARFIELD_PORTABLE Metric link_metric(Metric metric) {
  return metric == Metric::kDot ? Metric::kEuclidean : metric;
}

/// How close two rows are, given their lengths and their merit under link_metric. It is at most 0,
/// and 0 for duplicates.
///
/// Under the dot metric it is their distance over the 3/4 power of their lengths' product. That
/// draws edges towards long rows, which win most searches. The full product would be the distance
/// after inversion in the unit sphere (Zhou, Tan, Xu and Li's Moebius graph), which leaves short
/// rows too poorly linked for a filter that passes only them.
NEARFIELD_PORTABLE float closeness(Metric metric, float merit, float norm, float other_norm) {
  if (metric == Metric::kCosine) {
    return merit - 1.0F;
  }
  if (metric == Metric::kEuclidean || merit == 0) {
    return merit;
  }
  const float root = std::sqrt(norm) * std::sqrt(other_norm);
  const float scaled = merit / root / std::sqrt(root);
  return scaled <= 0 ? scaled : -kInfinity;
}

/// The closeness of two codes, given the dot product of their values and the first one's target.
/// Under dot, the lengths are taken as if the residuals were at right angles to the centre.
NEARFIELD_PORTABLE float code_closeness(const CodeView& code, std::int32_t product,
                                        TargetTerms target, Factors row) {
  if (code.metric == Metric::kHamming) {
    return code_merit(Metric::kHamming, product, row, target);
  }
  const float merit =
      code_merit(Metric::kEuclidean, product, {row.length, code.decoding_scale(row)}, target);
  if (code.metric != Metric::kDot) {
    return merit;
  }
  return closeness(Metric::kDot, merit, sqrtf(code.centre_squares - 2 * target.term),
                   sqrtf(code.centre_squares + row.length * row.length));
}

/// HNSW's pruning heuristic: a row needs no edge to a candidate that is closer to one of its
/// neighbours than to the row. That neighbour *covers* the candidate. A neighbour that is a
/// duplicate of the row leads nowhere new, and covers only other duplicates.
NEARFIELD_PORTABLE bool covers(float row_to_neighbor, float row_to_candidate,
                               float neighbor_to_candidate) {
  return row_to_neighbor == 0 ? row_to_candidate == 0 : neighbor_to_candidate > row_to_candidate;
}

/// The minimum degree. One row near the centre of the others can cover them all, so while a list is
/// shorter than this, pruning is repeated on the covered candidates, leaving out duplicates of its
/// neighbours.
NEARFIELD_PORTABLE std::uint32_t fewest_edges(std::uint32_t m) { return m / 4 + 1; }

/// Gives `row` a base edge to `target`. Returns the neighbour that this evicted, or kNoRow.
NEARFIELD_PORTABLE std::uint32_t force_edge(const GraphView& graph, std::uint32_t row,
                                            std::uint32_t target) {
  std::uint32_t* list = graph.list(0, row);
  std::uint32_t slot = 0;
  while (slot + 1 < graph.degree(0) && list[slot] != kNoRow && list[slot] != target) {
    ++slot;
  }
  const std::uint32_t displaced = list[slot];
  list[slot] = target;
  return displaced != target ? displaced : kNoRow;
}

/// Does the work of SpliceArgs for one of its edges. All the edges can be done in parallel.
NEARFIELD_PORTABLE void splice_edge(const GraphView& graph, const Edge* edges, std::size_t count,
                                    std::size_t index) {
  const std::uint32_t anchor = origin_of(edges[index]);
  const std::uint32_t row = target_of(edges[index]);
  if (index + 1 < count && origin_of(edges[index + 1]) == anchor) {
    force_edge(graph, row, target_of(edges[index + 1]));
    return;
  }
  std::size_t first = 0;
  for (std::size_t last = index; first < last;) {
    const std::size_t middle = first + (last - first) / 2;
    if (origin_of(edges[middle]) < anchor) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  const std::uint32_t displaced = force_edge(graph, anchor, target_of(edges[first]));
  if (displaced != kNoRow && displaced != row) {
    force_edge(graph, row, displaced);
  }
}

}  // namespace nearfield::compute
