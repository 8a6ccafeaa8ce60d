#include "collection/inverted/max_score.h"

#include <algorithm>
#include <array>
#include <utility>

namespace nearfield::collection {
namespace {

/// The documents that are searched together. Their scores stay in the cache.
constexpr std::uint32_t kWindowDocuments = 4096;
/// Makes a bound hold whatever the rounding.
constexpr double kBoundSlack = 1 + 1e-6;
/// Looking for a document among a term's postings costs about as much as reading so many of them.
constexpr std::uint64_t kPostingsPerProbe = 16;

struct ProductScorer {
  [[nodiscard]] static double score(double query_weight, float weight, std::uint32_t /*length*/) {
    return query_weight * weight;
  }
  [[nodiscard]] static double bound(double query_weight, const BlockBounds& block) {
    return query_weight * (query_weight > 0 ? block.max_weight : block.min_weight);
  }
};

class Bm25Scorer {
 public:
  Bm25Scorer(Bm25 settings, double average_length)
      : fixed_(settings.k1 * (1 - settings.b)),
        per_length_(settings.k1 * settings.b / average_length) {}

  [[nodiscard]] double score(double query_weight, float frequency, std::uint32_t length) const {
    return query_weight * frequency / (frequency + fixed_ + per_length_ * length);
  }
  /// The score with the frequency divided out, which holds for any average length.
  [[nodiscard]] double bound(double query_weight, const BlockBounds& block) const {
    return query_weight /
           (1 + fixed_ / block.max_weight + per_length_ * block.min_length_per_weight);
  }

 private:
  double fixed_;
  double per_length_;
};

/// The first of `postings` whose document is at least `target`, or their end. It has no branch that
/// depends on the documents, so several calls overlap in the processor.
std::uint32_t seek(const Document* documents, PostingRange postings, std::uint32_t target) {
  std::uint32_t first = postings.begin;
  std::uint32_t size = postings.size();
  for (; size > 1; size -= size / 2) {
    first += documents[first + size / 2 - 1] < target ? size / 2 : 0;
  }
  return first + (size == 1 && documents[first] < target ? 1 : 0);
}

/// The documents of one window that may still reach the top k, and their scores so far. A *slot* is
/// a document's place in the window.
class Candidates {
 public:
  [[nodiscard]] std::span<const Document> slots() const noexcept { return {slots_.data(), size_}; }
  [[nodiscard]] bool contains(std::uint32_t slot) const noexcept { return states_[slot] != kOut; }
  [[nodiscard]] bool has_term(std::uint32_t slot) const noexcept {
    return states_[slot] == kScored;
  }
  [[nodiscard]] double score(std::uint32_t slot) const noexcept { return scores_[slot]; }

  void insert(std::uint32_t slot) noexcept {
    slots_[size_] = static_cast<Document>(slot);
    size_ += contains(slot) ? 0 : 1;
    states_[slot] = kListed;
  }
  /// The slot must have been inserted.
  void add(std::uint32_t slot, double score) noexcept {
    scores_[slot] += score;
    states_[slot] = kScored;
  }
  /// Which way `keeps(slot)` goes is unpredictable, so nothing branches on it.
  template <class Keeps>
  void retain(const Keeps& keeps) {
    std::size_t kept = 0;
    for (const Document slot : slots()) {
      const auto factor = static_cast<std::uint16_t>(keeps(slot));
      scores_[slot] *= factor;
      states_[slot] = static_cast<State>(states_[slot] * factor);
      slots_[kept] = slot;
      kept += factor;
    }
    size_ = kept;
  }

 private:
  /// Not a byte, since a store to one could change anything, for all that a compiler knows.
  enum State : std::uint16_t { kOut, kListed, kScored };

  std::array<double, kWindowDocuments> scores_{};
  std::array<State, kWindowDocuments> states_{};
  std::array<Document, kWindowDocuments + 1> slots_{};
  std::size_t size_ = 0;
};

// Goes through a run one window of documents at a time. The blocks bound what each term can add in
// the window. The last terms, whose bounds together cannot reach the top k, are *non-essential*.
// The postings of the essential terms give the candidates. Each other term is only looked up, for
// the candidates that it and those after it could still lift into the top k.
template <class Scorer>
class MaxScore {
 public:
  MaxScore(const TermQuery& query, const TermSearch& search, Scorer scorer)
      : query_(query),
        search_(search),
        scorer_(scorer),
        top_(search.k, search.threshold),
        window_(query.weights().size()),
        bounds_(query.weights().size() + 1) {}

  [[nodiscard]] std::vector<TopRow> run(const InvertedIndex& index) && {
    const std::vector<std::uint32_t>* listed = rows_to_score();
    for (std::size_t number = 0; number < index.runs().size(); ++number) {
      run_ = &index.runs()[number];
      if (listed != nullptr) {
        score_listed(query_.postings_in(number), run_->documents_of(*listed));
      } else {
        search_windows(query_.postings_in(number));
      }
    }
    return std::move(top_).sorted();
  }

 private:
  /// The eligible rows, if the search lists them or they are far fewer than the postings; or null.
  const std::vector<std::uint32_t>* rows_to_score() {
    if (search_.among != nullptr || search_.allowed == nullptr) {
      return search_.among;
    }
    const std::uint64_t probes = search_.allowed->count() * window_.size();
    if (probes * kPostingsPerProbe + search_.allowed->words().size() >= query_.live_postings()) {
      return nullptr;
    }
    allowed_rows_ = search_.allowed->list();
    return &allowed_rows_;
  }

  void score_listed(std::span<const PostingRange> postings, std::span<const Document> documents) {
    for (auto next = documents.begin(); next != documents.end();) {
      first_ = *next;
      for (; next != documents.end() && *next < first_ + kWindowDocuments; ++next) {
        candidates_.insert(*next - first_);
      }
      drop_ineligible();
      for (std::size_t term = 0; term < postings.size(); ++term) {
        const std::uint32_t begin = seek(run_->arrays().documents.data(), postings[term], first_);
        look_up(term, window_of({begin, postings[term].end}));
      }
      offer_candidates();
    }
  }

  void search_windows(std::span<const PostingRange> postings) {
    for (std::size_t term = 0; term < postings.size(); ++term) {
      window_[term].end = postings[term].begin;
    }
    for (first_ = 0; first_ < run_->arrays().rows.size(); first_ += kWindowDocuments) {
      for (std::size_t term = postings.size(); term-- > 0;) {
        window_[term] = window_of({window_[term].end, postings[term].end});
        bounds_[term] = bounds_[term + 1] + bound(term, window_[term]);
      }
      std::size_t term = 0;
      for (; term < postings.size() && bounds_[term] >= top_.cutoff(); ++term) {
        accumulate(term, window_[term]);
      }
      drop_hopeless(term);
      drop_ineligible();
      for (; term < postings.size() && !candidates_.slots().empty(); ++term) {
        look_up(term, window_[term]);
        drop_hopeless(term + 1);
      }
      offer_candidates();
    }
  }

  /// Those in the current window, of some postings that begin there or later.
  [[nodiscard]] PostingRange window_of(PostingRange postings) const {
    postings.end = std::min(postings.end, postings.begin + kWindowDocuments);
    postings.end = seek(run_->arrays().documents.data(), postings, first_ + kWindowDocuments);
    return postings;
  }

  /// The most that a term adds to any document. To one that lacks it, it adds 0.
  [[nodiscard]] double bound(std::size_t term, PostingRange postings) const {
    double most = 0;
    if (postings.size() > 0) {
      for (std::uint32_t block = postings.begin / kBlockPostings;
           block * kBlockPostings < postings.end; ++block) {
        most = std::max(most, scorer_.bound(query_.weights()[term], run_->run().blocks()[block]));
      }
    }
    return most * kBoundSlack;
  }

  /// Returns a function that adds the score of one of a term's postings to its candidate.
  [[nodiscard]] auto adder_for(std::size_t term) {
    return [this, &arrays = run_->arrays(), scorer = scorer_,
            weight = query_.weights()[term]](std::uint32_t posting) {
      const Document document = arrays.documents[posting];
      candidates_.add(document - first_,
                      scorer.score(weight, arrays.weights[posting], arrays.lengths[document]));
    };
  }

  void accumulate(std::size_t term, PostingRange postings) {
    const Document* documents = run_->arrays().documents.data();
    const auto add = adder_for(term);
    for (std::uint32_t posting = postings.begin; posting < postings.end; ++posting) {
      candidates_.insert(documents[posting] - first_);
      add(posting);
    }
  }

  /// Adds a term's score to each candidate that is among its postings in the window.
  void look_up(std::size_t term, PostingRange postings) {
    const Document* documents = run_->arrays().documents.data();
    const auto add = adder_for(term);
    if (postings.size() <= candidates_.slots().size() * kPostingsPerProbe) {
      for (std::uint32_t posting = postings.begin; posting < postings.end; ++posting) {
        if (candidates_.contains(documents[posting] - first_)) {
          add(posting);
        }
      }
      return;
    }
    for (const Document slot : candidates_.slots()) {
      const std::uint32_t posting = seek(documents, postings, first_ + slot);
      if (posting < postings.end && documents[posting] == first_ + slot) {
        add(posting);
      }
    }
  }

  /// Drops the candidates that `term` and those after it cannot lift into the top k.
  void drop_hopeless(std::size_t term) {
    const double least = top_.cutoff() - bounds_[term];
    candidates_.retain([&](std::uint32_t slot) { return candidates_.score(slot) >= least; });
  }

  void drop_ineligible() {
    if (search_.allowed != nullptr) {
      candidates_.retain(
          [&](std::uint32_t slot) { return search_.allowed->contains(row_of(slot)); });
    }
    if (run_->has_removals()) {
      candidates_.retain(
          [&](std::uint32_t slot) { return run_->is_live(static_cast<Document>(first_ + slot)); });
    }
  }

  /// Leaves no candidate.
  void offer_candidates() {
    candidates_.retain([&](std::uint32_t slot) {
      if (candidates_.has_term(slot) &&
          !std::ranges::binary_search(search_.excluded, row_of(slot))) {
        // Adding 0 turns a score of -0 into 0.
        top_.offer({static_cast<float>(candidates_.score(slot)) + 0.0F, row_of(slot)});
      }
      return false;
    });
  }

  [[nodiscard]] std::uint32_t row_of(std::uint32_t slot) const {
    return run_->arrays().rows[first_ + slot];
  }

  const TermQuery& query_;
  const TermSearch& search_;
  Scorer scorer_;
  TopRows top_;
  std::vector<std::uint32_t> allowed_rows_;
  const LiveRun* run_ = nullptr;
  std::uint32_t first_ = 0;           ///< The first document of the current window.
  std::vector<PostingRange> window_;  ///< Each term's postings there.
  std::vector<double> bounds_;        ///< The most that each term and those after it can add there.
  Candidates candidates_;
};

}  // namespace

std::vector<TopRow> search_terms(const InvertedIndex& index, const Scoring& scoring,
                                 std::vector<WeightedTerm> terms, const TermSearch& search) {
  const TermQuery query(index, scoring, std::move(terms));
  if (scoring.bm25) {
    return MaxScore(query, search, Bm25Scorer(*scoring.bm25, query.average_length())).run(index);
  }
  return MaxScore(query, search, ProductScorer()).run(index);
}

}  // namespace nearfield::collection
