// How the blocks of a direct scan share out the rows. In each round a block takes a *run*: one row
// for each thread. Multiprocessors get unequal shares of a saturated memory, so after its first two
// runs a block claims more from an atomic counter, as *tickets*.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/launcher.h"

namespace nearfield::gpu {

struct Rounds {
  /// The start of the block's shared memory, where the first thread leaves the tickets that it
  /// drew.
  static constexpr std::size_t kSharedBytes = 16;

  std::uint32_t split;
  std::uint32_t splits;
  Counters* counters;  ///< Used only if there are several splits.

  /// Calls `visit(position)`, which must have a barrier, in every thread for each round. The
  /// position may be past the end.
  template <class Visit>
  NEARFIELD_DEVICE void run(std::size_t positions, unsigned lanes_per_row, Visit visit) const {
    const std::uint32_t threads = splits * block_size();
    const auto whole_rounds = static_cast<std::uint32_t>(positions / threads);
    const std::size_t whole_positions = std::size_t{whole_rounds} * threads;
    auto* tickets = shared_at<std::uint32_t>(0);
    for (std::uint32_t round = 0, run = split;; ++round) {
      const bool is_last = run >= whole_rounds * splits;
      if (is_last && whole_positions == positions) {
        return;
      }
      // Draw a ticket two rounds ahead, as the atomic may take most of a round to return.
      const bool draws = thread_index() == 0 && splits > 1 && whole_rounds > 2;
      const std::uint32_t ticket = draws ? atomic_add(&counters->tickets, 1) : 0;
      visit(is_last ? whole_positions + dealt_out(lanes_per_row)
                    : std::size_t{run} * block_size() + thread_index());
      if (thread_index() == 0) {
        tickets[round % 2] = ticket;
      }
      if (is_last) {
        return;
      }
      run = round == 0 || splits == 1 ? run + splits : 2 * splits + tickets[(round + 1) % 2];
    }
  }

  /// This thread's position in the last, partial round, whose rows are dealt out to all teams,
  /// kRowsAtOnce at a time.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t dealt_out(unsigned lanes) const {
    const unsigned turn = lane_index() % lanes / kRowsAtOnce;
    const unsigned team = thread_index() / lanes * splits + split;
    return (turn * (splits * block_size() / lanes) + team) * kRowsAtOnce +
           lane_index() % kRowsAtOnce;
  }
};

}  // namespace nearfield::gpu
