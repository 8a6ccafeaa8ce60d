// The fields of Python's Hit, which is a dataclass that derives from the type here.
//
// A batch may have a million hits, of which a program often reads only the ids and scores. So a hit
// is a small object that points into a HitPage, and makes each field when that is read. The garbage
// collector does not track a hit until it refers to some object, and so can be part of a cycle.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>

#include "hit_pages.h"

namespace nearfield::python {

namespace nb = nanobind;

/// Adds the type `_HitFields`. Called once, at import, before nearfield._records is loaded.
void bind_hit_fields(nb::module_& module);

/// Called once, at import, after nearfield._records is loaded.
void finish_hit_class() noexcept;

/// Makes a Hit, without a vector, for each entry of some pages in turn.
class HitMaker {
 public:
  explicit HitMaker(std::span<const HitPage::Reference> pages) : pages_(pages) {}

  /// A Hits, without a plan, of the next `count` entries.
  [[nodiscard]] nb::object next(std::size_t count);

 private:
  std::span<const HitPage::Reference> pages_;
  std::size_t taken_ = 0;  ///< Of the first page's entries.
};

}  // namespace nearfield::python
