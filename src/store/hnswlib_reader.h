#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "store/files.h"
#include "store/hnswlib_format.h"

namespace nearfield::store {

/// Reads an hnswlib file, and throws kStorageError for anything invalid in it. The memory that it
/// takes is bounded by the file's size.
///
/// The lists that it returns are padded with kNoElement, hold only elements of their layer, and
/// have no duplicates or self-loops.
class HnswlibReader {
 public:
  struct Element {
    std::uint64_t label = 0;
    bool is_deleted = false;
  };

  /// Reads the header and the upper lists, and drops those from layer `most_layers` up.
  HnswlibReader(const std::filesystem::path& path, std::uint32_t most_layers,
                Cancellation& cancellation);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return file_.path(); }
  [[nodiscard]] const HnswlibHeader& header() const noexcept { return header_; }
  [[nodiscard]] std::size_t dim() const noexcept {
    return (header_.label_offset - header_.vector_offset) / sizeof(float);
  }

  /// The upper lists, element after element, and the index at which each element's lists start,
  /// followed by their total.
  [[nodiscard]] std::span<const std::uint32_t> upper_lists() const noexcept { return upper_; }
  [[nodiscard]] std::span<const std::uint32_t> starts() const noexcept { return starts_; }

  /// Reads the next element, its base list and its vector.
  Element read_element(std::span<std::uint32_t> list, std::span<float> vector);

 private:
  [[noreturn]] void fail_as_damaged(const std::string& damage) const;
  void check_header() const;
  void read_upper_lists(std::uint32_t most_layers, Cancellation& cancellation);
  void check_levels() const;
  /// Reads one list, and returns the flags in its head. Only the bits of `flags` are allowed.
  std::uint32_t read_list(std::uint32_t owner, std::span<std::uint32_t> list, std::uint32_t flags);

  InputFile file_;
  HnswlibHeader header_{};
  std::vector<std::uint32_t> upper_;
  std::vector<std::uint32_t> starts_{0};
  std::uint32_t next_element_ = 0;
};

}  // namespace nearfield::store
