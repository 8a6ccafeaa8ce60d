// Kernels that count the rows which pass a mask, and act on that count. They leave their decisions
// in device memory for later kernels, so the host never waits for one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

/// A mask, cut into equal chunks of words, with the number of passing rows in each.
struct CountedMask {
  static constexpr std::uint32_t kMostChunks = 512;

  const std::uint32_t* words = nullptr;
  std::uint32_t rows = 0;
  std::uint32_t chunk_words = 0;
  std::uint32_t chunks = 0;
  std::uint32_t* counts = nullptr;
};

/// Counts the scan's mask. `counts` has room for kMostChunks. The table has at least one row.
[[nodiscard]] CountedMask count_passing(Launcher& launcher, const ScanView& scan,
                                        std::uint32_t* counts);

/// What gather_passing decides. At most one of the two limits is above 0.
struct GatherVerdict {
  std::uint32_t rows;            ///< How many rows were gathered.
  std::uint32_t gathered_tiles;  ///< ScanView::tile_limit for a scan of those.
  std::uint32_t table_tiles;     ///< ScanView::tile_limit for a scan of the whole table.
};

struct GatherArgs {
  TableView table;
  CountedMask mask;
  const std::uint32_t* is_wanted;  ///< Optional. If it is 0, so is all of the verdict.
  std::uint32_t room;              ///< If more rows pass, none is gathered.
  /// The rest are outputs, with room for that many rows.
  std::uint32_t* numbers;  ///< Ascending.
  std::byte* vectors;      ///< With the table's `row_bytes` as their stride.
  float* norms;
  std::uint32_t* filled;  ///< A mask of the places that got a row.
  GatherVerdict* verdict;
};

/// Copies the rows that pass the mask, in order, if they fit.
void gather_passing(Launcher& launcher, const GatherArgs& args);

/// Turns the results of a scan of gathered rows into the table's row numbers, if that scan ran.
void renumber_results(Launcher& launcher, const ScanView& gathered, const std::uint32_t* numbers);

struct PickArgs {
  CountedMask mask;
  float least;  ///< The queries are picked for a count from `least` up to, but not at, `beyond`.
  float beyond;
  std::uint32_t queries;
  std::uint32_t* list;  ///< A list of queries, preceded by its length.
  bool is_new;          ///< Whether the list is to be empty if the count is out of range.
};

/// Puts every query into the list if the mask's count is in range.
void pick_all_by_count(Launcher& launcher, const PickArgs& args);

struct DivertArgs {
  std::uint32_t* list;  ///< As in PickArgs.
  std::uint32_t most;
  std::uint32_t* flag;
  std::uint32_t raised;
};

/// If the list is longer than `most`, empties it and sets `flag` to `raised`.
void divert_long_list(Launcher& launcher, const DivertArgs& args);

}  // namespace nearfield::gpu
