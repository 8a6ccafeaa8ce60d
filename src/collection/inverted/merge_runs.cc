#include "collection/inverted/merge_runs.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace nearfield::collection {
namespace {

struct MergeSource {
  const LiveRun* run;
  /// Each document's number in the merged run. A removed one has none.
  std::vector<std::optional<Document>> renumbered;
};

struct SourceTerm {
  std::uint64_t term;
  std::uint32_t source;
  std::uint32_t number;  ///< Its position among the source's terms.
};

/// Gives `merged` the live documents, in the order of their rows.
void merge_documents(std::span<MergeSource> sources, RunArrays& merged) {
  struct Origin {
    std::uint32_t row;
    Document document;
    MergeSource* source;
  };
  std::vector<Origin> origins;
  for (MergeSource& source : sources) {
    const std::vector<std::uint32_t>& rows = source.run->arrays().rows;
    source.renumbered.resize(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (const auto document = static_cast<Document>(i); source.run->is_live(document)) {
        origins.push_back({rows[i], document, &source});
      }
    }
  }
  if (!std::ranges::is_sorted(origins, {}, &Origin::row)) {
    std::ranges::stable_sort(origins, {}, &Origin::row);
  }
  merged.rows.reserve(origins.size());
  merged.lengths.reserve(origins.size());
  for (const auto& [row, document, source] : origins) {
    source->renumbered[document] = static_cast<Document>(merged.rows.size());
    merged.rows.push_back(row);
    merged.lengths.push_back(source->run->arrays().lengths[document]);
  }
}

/// The terms of the sources from `first` up to `last`, by term and then by source.
std::vector<SourceTerm> merge_terms(std::span<const MergeSource> sources, std::uint32_t first,
                                    std::uint32_t last) {
  std::vector<SourceTerm> terms;
  if (last - first == 1) {
    terms.reserve(sources[first].run->arrays().terms.size());
    for (const std::uint64_t term : sources[first].run->arrays().terms) {
      terms.push_back({term, first, static_cast<std::uint32_t>(terms.size())});
    }
    return terms;
  }
  const std::vector<SourceTerm> left = merge_terms(sources, first, (first + last) / 2);
  const std::vector<SourceTerm> right = merge_terms(sources, (first + last) / 2, last);
  terms.resize(left.size() + right.size());
  std::ranges::merge(left, right, terms.begin(), {}, &SourceTerm::term, &SourceTerm::term);
  return terms;
}

void append_postings(const MergeSource& source, std::uint32_t term_number, RunArrays& merged) {
  const RunArrays& arrays = source.run->arrays();
  const PostingRange postings = source.run->run().postings_at(term_number);
  for (std::uint32_t i = postings.begin; i < postings.end; ++i) {
    if (const std::optional<Document> document = source.renumbered[arrays.documents[i]]) {
      merged.documents.push_back(*document);
      merged.weights.push_back(arrays.weights[i]);
    }
  }
}

/// Sorts one term's postings. They are out of order only if the sources' rows interleave.
void sort_postings(std::span<Document> documents, std::span<float> weights) {
  if (std::ranges::is_sorted(documents)) {
    return;
  }
  std::vector<std::pair<Document, float>> postings(documents.size());
  for (std::size_t i = 0; i < postings.size(); ++i) {
    postings[i] = {documents[i], weights[i]};
  }
  std::ranges::stable_sort(postings, {}, &std::pair<Document, float>::first);
  for (std::size_t i = 0; i < postings.size(); ++i) {
    std::tie(documents[i], weights[i]) = postings[i];
  }
}

}  // namespace

RunArrays merge_runs(std::span<const LiveRun> runs) {
  std::vector<MergeSource> sources;
  std::size_t postings = 0;
  for (const LiveRun& run : runs) {
    sources.push_back({&run, {}});
    postings += run.arrays().weights.size();
  }
  std::ranges::sort(sources, {},
                    [](const MergeSource& source) { return source.run->arrays().rows.front(); });
  RunArrays merged;
  merge_documents(sources, merged);
  merged.documents.reserve(postings);
  merged.weights.reserve(postings);

  const std::vector<SourceTerm> terms =
      merge_terms(sources, 0, static_cast<std::uint32_t>(sources.size()));
  for (auto next = terms.begin(); next != terms.end();) {
    const std::uint64_t term = next->term;
    const std::size_t begin = merged.weights.size();
    for (; next != terms.end() && next->term == term; ++next) {
      append_postings(sources[next->source], next->number, merged);
    }
    if (merged.weights.size() > begin) {
      sort_postings(std::span(merged.documents).subspan(begin),
                    std::span(merged.weights).subspan(begin));
      merged.terms.push_back(term);
      merged.ends.push_back(static_cast<std::uint32_t>(merged.weights.size()));
    }
  }
  merged.terms.shrink_to_fit();
  merged.ends.shrink_to_fit();
  merged.documents.shrink_to_fit();
  merged.weights.shrink_to_fit();
  return merged;
}

}  // namespace nearfield::collection
