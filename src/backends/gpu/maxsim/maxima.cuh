// The epilogue of both MaxSim GEMMs. Products are laid out as in batch/epilogue.cuh. It takes 32
// rows at a time, a *group*, and in those each document's *run* in turn: four lanes find a vector's
// best estimate in the run, and raise the document's maximum in global memory. So a document may
// span any number of groups and tiles.
#pragma once

#include <cmath>
#include <cstdint>

#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/maxsim/maxsim.h"

namespace nearfield::gpu {

/// What the epilogue needs of a row. It is loaded long before its use, to hide the latency.
struct OwnedRow {
  RowFacts facts;
  std::uint32_t owner;

  [[nodiscard]] NEARFIELD_DEVICE static OwnedRow load(const PrefilterArgs& args,
                                                      const MaximaView& step, const Tile& tile,
                                                      unsigned index) {
    const RowFacts facts = row_facts<float>(args, tile, index);
    return {facts, tile.has(index) ? step.owners[facts.row] : compute::kNoRow};
  }
};

/// An estimate is `product * scale * query_term + bias`.
template <unsigned kRows>
struct OwnedRows {
  /// Those of two adjacent rows, which one lane has.
  struct alignas(16) Terms {
    float scales[2];
    float biases[2];
  };

  Terms terms[kRows / 2];
  std::uint32_t owners[kRows];  ///< Counted from the step's first document.

  NEARFIELD_DEVICE void set(const PrefilterArgs& args, const MaximaView& step, unsigned row,
                            const OwnedRow& owned) {
    const float term = row_term<float>(args, owned.facts);
    terms[row / 2].scales[row % 2] = args.estimator.scales_by_row() ? term : 1.0F;
    terms[row / 2].biases[row % 2] = args.estimator.scales_by_row() ? 0.0F : term;
    owners[row] = owned.owner - step.first_document;
  }
};

/// The best of this lane's estimates for one vector, among the rows of a group that are in `run`.
NEARFIELD_DEVICE float best_in_run(const float (&estimates)[4][2], std::uint32_t run) {
  const std::uint32_t own = run >> (thread_index() % 4 * 2);
  float best[2] = {-compute::kInfinity, -compute::kInfinity};
  NEARFIELD_UNROLL
  for (unsigned i = 0; i < 8; ++i) {
    if ((own >> (i / 2 * 8 + i % 2) & 1) != 0) {
      best[i % 2] = fmaxf(best[i % 2], estimates[i / 2][i % 2]);
    }
  }
  return fmaxf(best[0], best[1]);
}

/// The epilogue for the products of 16 vectors and 8 x kColumns rows, which start at `first` among
/// `rows`. It takes the groups whose bits are set in `groups`. The whole warp calls it.
template <unsigned kColumns, unsigned kRows>
NEARFIELD_DEVICE void raise_maxima(const PrefilterArgs& args, const MaximaView& step,
                                   const float (&products)[kColumns][4],
                                   const OwnedRows<kRows>& rows, unsigned first,
                                   const QueryPair& vectors, std::uint32_t groups = ~0U) {
  const unsigned lane = thread_index() % 32;
  // Odd lanes end up with the second vector, which saves half of the shuffles.
  const bool is_odd = lane % 2 != 0;
  const bool writes = lane % 4 < 2 && !(is_odd ? vectors.terms[1] : vectors.terms[0]).is_given_up();
  const std::uint32_t documents = writes ? step.documents : 0;
  const std::uint32_t vector = vectors.first + (is_odd ? 8 : 0);
  const float query_terms[2] = {args.estimator.scales_by_row() ? 1.0F : vectors.terms[0].term,
                                args.estimator.scales_by_row() ? 1.0F : vectors.terms[1].term};
  NEARFIELD_UNROLL
  for (unsigned group = 0; group < kColumns / 4; ++group) {
    if ((groups >> group & 1) == 0) {
      continue;
    }
    const std::uint32_t* owners = rows.owners + first + 32 * group;
    const std::uint64_t last_lanes = ballot(owners[lane] != owners[(lane + 1) % 32] || lane == 31);
    float estimates[2][4][2];
    NEARFIELD_UNROLL
    for (unsigned column = 0; column < 4; ++column) {
      const auto terms = rows.terms[first / 2 + 16 * group + 4 * column + lane % 4];
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < 4; ++i) {
        const float scaled = products[4 * group + column][i] * terms.scales[i % 2];
        estimates[i / 2][column][i % 2] = fmaf(scaled, query_terms[i / 2], terms.biases[i % 2]);
      }
    }
    // The two crews of a 64-lane warp stop at each other's ends too, which does no harm.
    auto ends = static_cast<std::uint32_t>(last_lanes | last_lanes >> 32);
    NEARFIELD_NO_UNROLL
    for (std::uint32_t done = 0; ends != 0; ends &= ends - 1) {
      const std::uint32_t run = (ends ^ (ends - 1)) & ~done;
      const std::uint32_t owner = owners[first_lane(ends)];
      done |= run;
      const float upper = best_in_run(estimates[0], run);
      const float lower = best_in_run(estimates[1], run);
      float best = fmaxf(is_odd ? lower : upper, shuffle_xor(is_odd ? upper : lower, 1));
      best = fmaxf(best, shuffle_xor(best, 2));
      if (owner < documents) {
        atomic_max(step.maxima + (owner * args.scan.queries.count + vector),
                   static_cast<std::uint32_t>(compute::make_key(best, 0) >> 32));
      }
    }
  }
}

}  // namespace nearfield::gpu
