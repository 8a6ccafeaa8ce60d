// The index is a Corpus with a row for each distinct pattern, and a list of the clauses that have
// it.
#include "nearfield/semantics/clause_index.h"

#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/errors.h"
#include "findings.h"

namespace nearfield::semantics {

using detail::Access;

struct ClauseIndex::State {
  static constexpr unsigned kWordBits = 16;

  std::mutex mutex;
  std::unordered_map<Pattern, std::size_t> rows;
  std::vector<Pattern> patterns;
  /// For each pattern, its clauses as `sentence << kWordBits | word`.
  std::vector<std::vector<std::uint64_t>> clauses;
  std::size_t sentences = 0;
  std::size_t size = 0;
  std::optional<Corpus> corpus;  ///< Rebuilt by a search if it lacks new patterns.
};

ClauseIndex::ClauseIndex() : state_(std::make_unique<State>()) {}
ClauseIndex::ClauseIndex(ClauseIndex&&) noexcept = default;
ClauseIndex& ClauseIndex::operator=(ClauseIndex&&) noexcept = default;
ClauseIndex::~ClauseIndex() = default;

void ClauseIndex::add(const Analysis& analysis) {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  for (std::size_t sentence = 0; sentence < analysis.size(); ++sentence, ++state.sentences) {
    Access::findings(analysis).for_verbs(sentence, [&](Id verb, const Finding& finding) {
      const auto [place, is_new] = state.rows.try_emplace(finding.pattern, state.patterns.size());
      if (is_new) {
        state.patterns.push_back(finding.pattern);
        state.clauses.emplace_back();
      }
      state.clauses[place->second].push_back(std::uint64_t{state.sentences} << State::kWordBits |
                                             verb);
      ++state.size;
    });
  }
}

std::size_t ClauseIndex::size() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->size;
}

std::vector<SimilarClause> ClauseIndex::search(const Analysis& example, std::size_t k,
                                               std::size_t word) const {
  const Finding* wanted = example.size() > 0 ? Access::findings(example).of_verb(0, word) : nullptr;
  if (wanted == nullptr) {
    refuse("the example has no verb", word != 0 ? concat(" at word ", word) : "");
  }
  if (k == 0) {
    refuse("k is 0, but it must be at least 1");
  }
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  if (!state.corpus || state.corpus->size() < state.patterns.size()) {
    state.corpus = corpus_of(state.patterns);
  }
  const std::vector<float> query = vectors_of({&wanted->pattern, 1});
  const Neighbors near =
      state.corpus->search(MatrixView::of(query), std::min(k, state.patterns.size() + 1));
  std::vector<SimilarClause> found;
  for (std::int64_t rank = 0; rank < near.counts(0, 0); ++rank) {
    const std::span clauses(state.clauses[near.rows(0, rank)]);
    for (const std::uint64_t clause : clauses.first(std::min(clauses.size(), k - found.size()))) {
      found.push_back({clause >> State::kWordBits, static_cast<Id>(clause), near.scores(0, rank)});
    }
  }
  return found;
}

}  // namespace nearfield::semantics
