#include "corpora.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "target.h"

namespace nearfield::fuzz {
namespace {

void check_search(const Corpus& corpus, std::size_t k, const SearchOptions& options) {
  const Neighbors found = corpus.search(Rows(2, corpus.dim()).view(), k, options);
  const std::size_t count = std::min(k, corpus.size());
  for (std::size_t query = 0; query < 2; ++query) {
    require(found.counts(query, 0) == static_cast<std::int64_t>(count),
            "a search gives min(k, rows) results");
    std::vector<bool> is_found(corpus.size());
    for (std::size_t place = 0; place < count; ++place) {
      const auto row = static_cast<std::size_t>(found.rows(query, place));
      require(row < corpus.size() && !is_found[row], "results are distinct rows");
      require(!std::isnan(found.scores(query, place)), "scores are numbers");
      is_found[row] = true;
    }
  }
  static_cast<void>(corpus.gather(found.rows.view()));
}

void check_searches(const Corpus& corpus) {
  check_search(corpus, 3, {.method = Method::kScan});
  if (corpus.hnsw()) {
    check_search(corpus, 3, {.method = Method::kWalk});
    check_search(corpus, corpus.size() + 1, {.method = Method::kWalk});
  }
}

}  // namespace

Rows::Rows(std::size_t count, std::size_t dim) : dim_(dim), values_(count * dim) {
  for (std::size_t place = 0; place < values_.size(); ++place) {
    values_[place] = std::cos(static_cast<float>(place * place % 1009));
  }
}

void use_corpus(const Corpus& corpus) {
  check_searches(corpus);
  check_searches(corpus.appended(Rows(5, corpus.dim()).view()));
}

}  // namespace nearfield::fuzz
