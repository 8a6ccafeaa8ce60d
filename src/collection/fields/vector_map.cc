#include "collection/fields/vector_map.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace nearfield::collection {

VectorMap::VectorMap(bool lists_starts) {
  if (lists_starts) {
    starts_.push_back(0);
  }
}

std::uint32_t VectorMap::row_of(std::uint32_t vector) const noexcept {
  return is_identity() ? vector
                       : static_cast<std::uint32_t>(std::ranges::upper_bound(starts(), vector) -
                                                    starts().begin() - 1);
}

std::vector<std::uint32_t> VectorMap::vectors_of(std::span<const std::uint32_t> rows) const {
  std::vector<std::uint32_t> found;
  found.reserve(rows.size());
  for (const std::uint32_t row : rows) {
    for (std::uint32_t vector = start(row); vector < start(row + 1); ++vector) {
      found.push_back(vector);
    }
  }
  return found;
}

Bitmap VectorMap::vectors_of(const Bitmap& rows) const {
  if (is_identity()) {
    return rows;
  }
  Bitmap found(vectors(), false);
  found.insert(vectors_of(rows.list()));
  return found;
}

void VectorMap::extend(std::uint32_t rows, std::uint32_t count) {
  if (rows == rows_) {
    return;
  }
  if (count != 1 && starts_.size() == 0) {
    starts_.reserve(std::size_t{rows} + 1);
    for (std::uint32_t row = 0; row <= rows_; ++row) {
      starts_.push_back(row);
    }
  }
  const bool starts_run = count != 1 && (rows_ == 0 || this->count(rows_ - 1) != count);
  while (starts_.size() > 0 && starts_.size() <= rows) {
    starts_.push_back(starts().back() + count);
  }
  runs_ += starts_run ? 1 : 0;
  rows_ = rows;
}

void VectorMap::save(store::FrameWriter& frames, std::uint32_t first) const {
  std::vector<Run> runs;
  for (std::uint32_t row = is_identity() ? rows_ : first; row < rows_; ++row) {
    if (count(row) == 1) {
      continue;
    }
    if (row == first || count(row) != count(row - 1)) {
      runs.push_back({.first = row, .rows = 0, .count = count(row)});
    }
    ++runs.back().rows;
  }
  if (!runs.empty()) {
    frames.add(store::FrameType::kCounts, std::as_bytes(std::span(runs)));
  }
}

void VectorMap::load(const store::Changes& changes, std::uint32_t rows, std::size_t most,
                     std::size_t vectors) {
  const auto require = [&](bool holds) {
    if (!holds) {
      changes.fail_as_damaged("its vectors do not agree with its records");
    }
  };
  const auto add_rows = [&](std::uint64_t end, std::uint32_t count) {
    require(end >= rows_ && end <= rows && this->vectors() + (end - rows_) * count <= vectors);
    extend(static_cast<std::uint32_t>(end), count);
  };
  for (store::Payload payload = changes.read(store::FrameType::kCounts); !payload.at_end();) {
    const auto run = payload.read<Run>();
    require(run.count <= most);
    const std::uint64_t first = changes.readers_row(run.first);
    add_rows(first, 1);
    add_rows(first + run.rows, run.count);
  }
  add_rows(rows, 1);
  require(this->vectors() == vectors);
}

}  // namespace nearfield::collection
