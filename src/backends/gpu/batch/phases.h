// Plans the phases of a batch scan, and the lists that they fill.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/gpu/batch/prefilter.h"

namespace nearfield::gpu {

/// The `spare` of capacity_for where memory is short, and where it is not.
inline constexpr std::size_t kLeastSpare = 2048;
inline constexpr std::size_t kUsualSpare = 8192;

/// How many times k rows a sketch's bounds leave, on random rows, which are the worst ordinary
/// case: the more dimensions, the closer together their scores are.
[[nodiscard]] double survivors_per_result(const TableView& table);

/// A list's capacity: several times the expected candidates, and at least `spare`, since in sorted
/// data whole tiles can pass.
[[nodiscard]] std::size_t capacity_for(const ScanView& scan, const Tuning& tuning,
                                       std::size_t spare, bool by_sketch);

/// The phases for queries that have no cut yet. The first one lists every row that it sees.
[[nodiscard]] std::vector<Phase> usual_phases(const ScanView& scan, std::uint32_t capacity,
                                              bool by_sketch);

}  // namespace nearfield::gpu
