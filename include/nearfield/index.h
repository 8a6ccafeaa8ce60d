#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "nearfield/types.h"

namespace nearfield {

inline constexpr std::size_t kMaxM = 128;
inline constexpr std::size_t kMaxEfConstruction = 4096;

/// The settings of a graph index.
struct Hnsw {
  /// A row has up to 2m edges in the base layer, and m in each upper layer that it is in. From 2 to
  /// kMaxM.
  std::size_t m = 16;
  /// How hard the build works, up to kMaxEfConstruction. A new row chooses its edges among this
  /// many candidates on a GPU, and two thirds as many on the CPU, but at least m and at most 512.
  std::size_t ef_construction = 100;
  /// The default for SearchOptions::ef. Without one, a search takes the larger of 50 and what a
  /// recall of 0.95 needs.
  std::optional<std::size_t> ef_search{};
  /// On one device, the same rows in the same batches and the same seed give the same graph.
  std::uint64_t seed = 0;

  /// Throws kInvalidArgument if a setting is out of range. Calls that take an Hnsw run this check.
  void check() const;

  friend bool operator==(const Hnsw&, const Hnsw&) = default;
};

/// An index by its name, or a graph by its settings. Index::kHnsw stands for `Hnsw{}`.
using IndexChoice = std::variant<Index, Hnsw>;

}  // namespace nearfield
