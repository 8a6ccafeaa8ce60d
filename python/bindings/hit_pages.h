// The ids, scores and metadata that Python's Hits read their fields from.
//
// A hit that pointed into its batch's table would keep all of that alive, and one with a copy of
// its own would take long to make. So the table is copied, on several threads, into small *pages*.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/hit_table.h"

namespace nearfield::python {

/// Consecutive hits of a table. It counts its references, which only a thread with the GIL may
/// change once a Python object has one.
class HitPage {
 public:
  struct Entry {
    HitPage* page;
    std::string_view id;
    std::string_view metadata;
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

  [[nodiscard]] const std::vector<Entry>& entries() const noexcept { return entries_; }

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
  std::vector<Entry> entries_;
};

}  // namespace nearfield::python
