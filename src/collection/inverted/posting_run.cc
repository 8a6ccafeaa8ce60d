#include "collection/inverted/posting_run.h"

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/process.h"

namespace nearfield::collection {
namespace {

template <class... Vectors>
std::size_t total_bytes(const Vectors&... vectors) {
  return (std::span(vectors).size_bytes() + ...);
}

std::vector<BlockBounds> bound_blocks(const RunArrays& arrays) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::size_t postings = arrays.weights.size();
  std::vector<BlockBounds> blocks;
  blocks.reserve(postings / kBlockPostings + 1);
  for (std::size_t first = 0; first < postings; first += kBlockPostings) {
    BlockBounds block{-kInfinity, kInfinity, kInfinity};
    for (std::size_t i = first; i < std::min(first + kBlockPostings, postings); ++i) {
      const float weight = arrays.weights[i];
      const auto length = static_cast<float>(arrays.lengths[arrays.documents[i]]);
      block.max_weight = std::max(block.max_weight, weight);
      block.min_weight = std::min(block.min_weight, weight);
      block.min_length_per_weight = std::min(block.min_length_per_weight, length / weight);
    }
    blocks.push_back(block);
  }
  return blocks;
}

ForwardIndex transpose(const PostingRun& run) {
  const RunArrays& arrays = run.arrays();
  ForwardIndex forward{std::vector<std::uint32_t>(arrays.rows.size() + 1),
                       std::vector<std::uint32_t>(arrays.weights.size()),
                       std::vector<float>(arrays.weights.size())};
  for (const Document document : arrays.documents) {
    ++forward.starts[document + 1];
  }
  std::partial_sum(forward.starts.begin(), forward.starts.end(), forward.starts.begin());
  std::vector<std::uint32_t> next = forward.starts;
  for (std::uint32_t term = 0; term < arrays.terms.size(); ++term) {
    const PostingRange postings = run.postings_at(term);
    for (std::uint32_t i = postings.begin; i < postings.end; ++i) {
      const std::uint32_t place = next[arrays.documents[i]]++;
      forward.term_numbers[place] = term;
      forward.weights[place] = arrays.weights[i];
    }
  }
  return forward;
}

}  // namespace

std::uint64_t RunArrays::bytes() const noexcept {
  return total_bytes(rows, lengths, terms, ends, documents, weights);
}

PostingRun::PostingRun(RunArrays arrays)
    : arrays_(std::move(arrays)), blocks_(bound_blocks(arrays_)), has_terms_(arrays_.rows.size()) {
  const std::span has_terms(has_terms_);
  for (const Document document : arrays_.documents) {
    has_terms[document] = 1;
  }
}

std::size_t PostingRun::documents_with_terms() const noexcept {
  return std::ranges::count(has_terms_, 1);
}

PostingRange PostingRun::postings_of(std::uint64_t term) const noexcept {
  const auto found = std::ranges::lower_bound(arrays_.terms, term);
  return found != arrays_.terms.end() && *found == term ? postings_at(found - arrays_.terms.begin())
                                                        : PostingRange{};
}

const ForwardIndex* PostingRun::known_forward_index() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return forward_index_.get();
}

const ForwardIndex& PostingRun::forward_index() const {
  if (const ForwardIndex* known = known_forward_index()) {
    return *known;
  }
  auto built = std::make_unique<const ForwardIndex>(transpose(*this));
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (!forward_index_) {
    forward_index_ = std::move(built);
  }
  return *forward_index_;
}

std::size_t PostingRun::bytes() const {
  const ForwardIndex* forward = known_forward_index();
  return arrays_.bytes() + total_bytes(blocks_, has_terms_) +
         (forward ? total_bytes(forward->starts, forward->term_numbers, forward->weights) : 0);
}

void RunBuilder::add(std::uint32_t row, std::uint32_t length, std::span<const WeightedTerm> terms) {
  for (const auto& [term, weight] : terms) {
    postings_.push_back({term, static_cast<Document>(arrays_.rows.size()), weight});
  }
  arrays_.rows.push_back(row);
  arrays_.lengths.push_back(length);
}

// A radix sort, by one byte at a time.
void RunBuilder::sort_by_term() {
  std::uint64_t used_bits = 0;
  for (const Posting& posting : postings_) {
    used_bits |= posting.term;
  }
  std::vector<Posting> sorted(postings_.size());
  for (unsigned shift = 0; shift < 64 && used_bits >> shift != 0; shift += 8) {
    std::array<std::uint32_t, 256> next{};
    for (const Posting& posting : postings_) {
      ++next[posting.term >> shift & 0xFF];
    }
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const Posting& posting : postings_) {
      sorted[next[posting.term >> shift & 0xFF]++] = posting;
    }
    postings_.swap(sorted);
  }
}

RunArrays RunBuilder::finish() && {
  sort_by_term();
  for (const Posting& posting : postings_) {
    if (arrays_.terms.empty() || arrays_.terms.back() != posting.term) {
      arrays_.terms.push_back(posting.term);
      arrays_.ends.push_back(static_cast<std::uint32_t>(arrays_.weights.size()));
    } else if (arrays_.documents.back() == posting.document) {
      arrays_.weights.back() += posting.weight;
      continue;
    }
    arrays_.documents.push_back(posting.document);
    arrays_.weights.push_back(posting.weight);
    ++arrays_.ends.back();
  }
  return std::move(arrays_);
}

}  // namespace nearfield::collection
