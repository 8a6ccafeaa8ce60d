// The ids, scores and metadata that Python's Hits read their fields from.
//
// A hit that pointed into its batch's table would keep all of that alive, and one with a copy of
// its own would take long to make. So the table is copied, on several threads, into small *pages*.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/hit_table.h"

namespace nearfield::python {

/// Consecutive hits of a table. It counts its references, which only a thread with the GIL may
/// change once a Python object has one.
class HitPage {
 public:
  /// Its texts end where those of the next entry start.
  struct Entry {
    [[nodiscard]] std::string_view id() const noexcept {
      return {page->ids_.data() + id_start, (this + 1)->id_start - id_start};
    }
    [[nodiscard]] std::string_view metadata() const noexcept {
      return {page->metadata_.data() + metadata_start, (this + 1)->metadata_start - metadata_start};
    }

    HitPage* page;
    std::uint32_t id_start;
    std::uint32_t metadata_start;
    float score;
  };
  struct Release {
    void operator()(HitPage* page) const noexcept { page->release(); }
  };
  using Reference = std::unique_ptr<HitPage, Release>;

  /// Copies all the hits of a table that has its metadata as JSON. Does not need the GIL.
  [[nodiscard]] static std::vector<Reference> copy(const HitTable& table);

  HitPage(const HitPage&) = delete;
  HitPage& operator=(const HitPage&) = delete;

  [[nodiscard]] std::span<const Entry> entries() const noexcept {
    return {entries_.data(), entries_.size() - 1};
  }

  void retain() noexcept { ++references_; }
  void release() noexcept {
    if (--references_ == 0) {
      delete this;
    }
  }

 private:
  HitPage(const HitTable& table, std::size_t first, std::size_t end);
  ~HitPage() = default;

  std::size_t references_ = 1;
  std::string ids_;
  std::string metadata_;
  std::vector<Entry> entries_;  ///< The last only marks the ends of the texts.
};

}  // namespace nearfield::python
