#pragma once

#include <cstddef>
#include <vector>

#include "nearfield/corpus.h"

namespace nearfield::fuzz {

/// Distinct rows that every metric and storage takes.
class Rows {
 public:
  Rows(std::size_t count, std::size_t dim);

  [[nodiscard]] MatrixView view() const {
    return MatrixView::of(values_.data(), values_.size() / dim_, dim_);
  }

 private:
  std::size_t dim_;
  std::vector<float> values_;
};

/// Scans a corpus, walks it and appends to it, checking each result against the rules of a search.
void use_corpus(const Corpus& corpus);

}  // namespace nearfield::fuzz
