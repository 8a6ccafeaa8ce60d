#include "collection/inverted/term_query.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace nearfield::collection {
namespace {

struct FoundTerm {
  double weight = 0;
  double weight_per_posting = 0;
  std::vector<PostingRange> postings;  ///< In each run.
};

/// Lucene's, which is never negative.
double inverse_document_frequency(double with_term, double documents) {
  return std::log1p((documents - with_term + 0.5) / (with_term + 0.5));
}

}  // namespace

TermQuery::TermQuery(const InvertedIndex& index, const Scoring& scoring,
                     std::vector<WeightedTerm> terms) {
  const std::span<const LiveRun> runs = index.runs();
  double documents = 0;  // As Lucene's docCount, it leaves out those without a term.
  double length = 0;
  for (const LiveRun& run : runs) {
    documents += static_cast<double>(run.live_with_terms());
    length += static_cast<double>(run.live_length());
  }
  average_length_ = length > 0 && documents > 0 ? length / documents : 1;

  std::ranges::sort(terms, {}, &WeightedTerm::term);
  std::vector<FoundTerm> found;
  for (auto next = terms.begin(); next != terms.end();) {
    const std::uint64_t term = next->term;
    double weight = 0;
    for (; next != terms.end() && next->term == term; ++next) {
      weight += next->weight;
    }
    std::vector<PostingRange> postings(runs.size());
    std::uint32_t live = 0;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      postings[run] = runs[run].run().postings_of(term);
      live += runs[run].count_live(postings[run]);
    }
    if (live > 0) {
      weight *= scoring.uses_idf ? inverse_document_frequency(live, documents) : 1;
      found.push_back({weight, std::abs(weight) / live, std::move(postings)});
      live_postings_ += live;
    }
  }

  std::ranges::stable_sort(found, std::greater<>(), &FoundTerm::weight_per_posting);
  postings_.resize(runs.size() * found.size());
  for (std::size_t term = 0; term < found.size(); ++term) {
    weights_.push_back(found[term].weight);
    for (std::size_t run = 0; run < runs.size(); ++run) {
      postings_[run * found.size() + term] = found[term].postings[run];
    }
  }
}

}  // namespace nearfield::collection
