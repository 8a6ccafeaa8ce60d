#include "prototypes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/errors.h"
#include "base/parallel.h"

namespace nearfield::semantics {
namespace {

using enum Trait;

/// A trait's weight. One that defines a construction outweighs all that usually comes with it.
float weight_of(unsigned trait) {
  constexpr Pattern kDefining =
      pattern_with(kRecipient, kMovedObject, kResult, kWay, kExistence, kQuestion, kCondition);
  constexpr Pattern kTelling =
      pattern_with(kInfinitive, kFiniteComplement, kDummy, kRelative, kPassive);
  constexpr Pattern kSlight =
      pattern_with(kSubject, kOblique, kParticle, kNegated, kModal, kSubordinate);
  const Pattern bit = Pattern{1} << trait;
  if ((bit & kDefining) != 0) {
    return 4;
  }
  if ((bit & kTelling) != 0 || bit >= pattern_with(kFirstMarker)) {
    return 1.5;
  }
  return (bit & kSlight) != 0 ? 0.5 : 1;
}

}  // namespace

std::vector<float> vectors_of(std::span<const Pattern> patterns) {
  std::vector<float> vectors;
  vectors.reserve(patterns.size() * kTraits);
  for (const Pattern pattern : patterns) {
    for (unsigned trait = 0; trait < kTraits; ++trait) {
      vectors.push_back((pattern >> trait & 1) != 0 ? weight_of(trait) : 0);
    }
  }
  return vectors;
}

// Always on the CPU: the patterns are few, and a GPU's rounding could put a similarity on the other
// side of the threshold.
Corpus corpus_of(std::span<const Pattern> patterns) {
  const std::vector<float> vectors = vectors_of(patterns);
  return Corpus(MatrixView::of(vectors.data(), patterns.size(), kTraits), {.device = "cpu"});
}

Prototypes::Prototypes(float threshold) : threshold_(threshold) {
  if (std::isnan(threshold) || threshold <= 0 || threshold > 1) {
    refuse("threshold is ", threshold, ", but it must be above 0 and at most 1");
  }
  add("ditransitive", pattern_with(kSubject, kObject, kRecipient));
  add("caused_motion", pattern_with(kSubject, kObject, kMovedObject, kPath, kOblique));
  add("resultative", pattern_with(kSubject, kObject, kResult, kPredicative));
  add("way", pattern_with(kSubject, kObject, kWay, kPath, kOblique));
  add("existential", pattern_with(kSubject, kExistence));
  add("conditional", pattern_with(kCondition, kSubordinate));
  add("conditional", pattern_with(kCondition, kInverted));
  add("question", pattern_with(kQuestion, kInverted));
  add("question", pattern_with(kQuestion, kWh));
  add("question", pattern_with(kQuestion, kSubordinate));
  corpus_ = corpus_of(patterns_);
}

Prototypes::Prototypes(const Prototypes& base, const std::string& name,
                       std::span<const Pattern> patterns)
    : threshold_(base.threshold_),
      names_(base.names_),
      patterns_(base.patterns_),
      owners_(base.owners_) {
  for (const Pattern pattern : patterns) {
    add(name, pattern);
  }
  corpus_ = corpus_of(patterns_);
}

void Prototypes::add(const std::string& name, Pattern pattern) {
  owners_.push_back(std::ranges::find(names_, name) - names_.begin());
  patterns_.push_back(pattern);
  if (owners_.back() == names_.size()) {
    names_.push_back(name);
  }
}

std::vector<Pattern> Prototypes::new_patterns(std::span<const Finding> findings) const {
  constexpr std::size_t kPerTask = 4096;
  std::vector<Pattern> fresh;
  std::mutex fresh_mutex;
  const auto gather = [&](std::size_t task, std::size_t /*worker*/) {
    std::set<Pattern> some;
    for (std::size_t index = task * kPerTask;
         index < std::min((task + 1) * kPerTask, findings.size()); ++index) {
      if (!found_.contains(findings[index].pattern)) {
        some.insert(findings[index].pattern);
      }
    }
    const std::scoped_lock lock(fresh_mutex);
    fresh.insert(fresh.end(), some.begin(), some.end());
  };
  if (Cancellation never; findings.size() > kPerTask) {
    parallel_for(ceil_div(findings.size(), kPerTask), thread_count(), never, std::cref(gather));
  } else {
    gather(0, 0);
  }
  std::ranges::sort(fresh);
  fresh.erase(std::ranges::unique(fresh).begin(), fresh.end());
  return fresh;
}

void Prototypes::search(std::span<const Finding> findings) const {
  constexpr std::size_t kViews = 3;
  // A copy of a prototype has a cosine of 1 only up to rounding.
  constexpr float kRounding = 1e-6F;
  const std::scoped_lock lock(mutex_);
  const std::vector<Pattern> fresh = new_patterns(findings);
  if (fresh.empty()) {
    return;
  }
  std::vector<Pattern> views;
  for (const Pattern pattern : fresh) {
    const Pattern type = pattern & kClauseTraits;
    views.insert(views.end(), {pattern, pattern & ~kClauseTraits, type != 0 ? type : pattern});
  }
  const std::vector<float> queries = vectors_of(views);
  const Matches near = corpus_.value().within(MatrixView::of(queries.data(), views.size(), kTraits),
                                              threshold_ - kRounding);
  for (std::size_t index = 0; index < fresh.size(); ++index) {
    std::vector<float> best(names_.size());
    for (auto at = near.offsets(kViews * index, 0); at < near.offsets(kViews * (index + 1), 0);
         ++at) {
      float& similarity = best[owners_[near.rows(at, 0)]];
      similarity = std::max(similarity, near.scores(at, 0));
    }
    std::vector<Match> matches;
    for (std::size_t name = 0; name < best.size(); ++name) {
      if (best[name] > 0) {
        matches.push_back({name, best[name]});
      }
    }
    std::ranges::stable_sort(matches, std::greater(), &Match::similarity);
    found_[fresh[index]] = std::move(matches);
  }
}

std::span<const Prototypes::Match> Prototypes::matches(Pattern pattern) const {
  const std::scoped_lock lock(mutex_);
  return found_.at(pattern);
}

}  // namespace nearfield::semantics
