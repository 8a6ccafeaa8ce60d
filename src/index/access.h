#pragma once

#include <memory>
#include <utility>

#include "nearfield/corpus.h"

namespace nearfield::detail {

struct Access {
  using FilterKind = RowFilter::Kind;

  /// Calls a private constructor.
  template <class T, class... Args>
  [[nodiscard]] static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }

  template <class T>
  [[nodiscard]] static const std::shared_ptr<ArrayMemory>& memory(const Array<T>& array) {
    return array.memory_;
  }

  [[nodiscard]] static const CorpusState& state(const Corpus& corpus) { return *corpus.state_; }
  [[nodiscard]] static std::shared_ptr<const CorpusState> shared_state(const Corpus& corpus) {
    return corpus.state_;
  }

  [[nodiscard]] static FilterKind kind(const RowFilter& filter) { return filter.kind_; }
  [[nodiscard]] static const MatrixView& view(const RowFilter& filter) { return filter.view_; }
  [[nodiscard]] static std::span<const std::int64_t> offsets(const RowFilter& filter) {
    return filter.offsets_;
  }
  /// Null unless the filter is a set.
  [[nodiscard]] static RowSetState* set(const RowFilter& filter) {
    return filter.set_ ? filter.set_->state_.get() : nullptr;
  }
};

}  // namespace nearfield::detail
