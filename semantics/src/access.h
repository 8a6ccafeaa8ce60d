#pragma once

#include <memory>
#include <utility>

#include "nearfield/semantics/analysis.h"

namespace nearfield::semantics::detail {

struct Access {
  /// Calls a private constructor.
  template <class T, class State>
  [[nodiscard]] static T make(State state) {
    return T(std::move(state));
  }

  [[nodiscard]] static const Batch& batch(const Sentences& sentences) { return *sentences.batch_; }
  [[nodiscard]] static const Findings& findings(const Analysis& analysis) {
    return *analysis.findings_;
  }
};

}  // namespace nearfield::semantics::detail
