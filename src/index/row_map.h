#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nearfield::index {

/// Which of a corpus's rows a part of it holds. *Local* numbers count those from 0, in the order of
/// their *global* ones, so both break ties alike.
class RowMap {
 public:
  struct Run {
    std::uint32_t local;
    std::uint32_t global;
    std::uint32_t count;

    friend bool operator==(const Run&, const Run&) = default;
  };

  RowMap() = default;
  RowMap(std::uint32_t first, std::uint32_t count) { append(first, count); }

  /// Adds consecutive rows, which come after all that it has.
  void append(std::uint32_t first, std::uint32_t count);

  [[nodiscard]] std::span<const Run> runs() const noexcept { return runs_; }
  [[nodiscard]] std::uint32_t size() const noexcept {
    return runs_.empty() ? 0 : runs_.back().local + runs_.back().count;
  }

  [[nodiscard]] std::uint32_t to_global(std::uint32_t local) const noexcept;
  /// kNoRow for a row that it does not hold.
  [[nodiscard]] std::uint32_t to_local(std::uint32_t global) const noexcept;

  /// From a bit for each global row, one for each local row.
  [[nodiscard]] std::vector<std::uint32_t> select(std::span<const std::uint32_t> bits) const;

  friend bool operator==(const RowMap&, const RowMap&) = default;

 private:
  std::vector<Run> runs_;
};

}  // namespace nearfield::index
