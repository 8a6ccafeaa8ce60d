#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "grammar/finding.h"
#include "nearfield/corpus.h"

namespace nearfield::semantics {

/// The patterns' weighted vectors: kTraits floats for each.
[[nodiscard]] std::vector<float> vectors_of(std::span<const Pattern> patterns);
/// A flat corpus of the patterns' vectors, under cosine.
[[nodiscard]] Corpus corpus_of(std::span<const Pattern> patterns);

/// Named patterns, among which clauses find their constructions. Thread-safe.
///
/// A clause can be a question and a ditransitive at once, and each trait would dilute the other. So
/// its similarity is the best of three: of its whole pattern, of the traits of its arguments, and
/// of those of its type. Clauses have few distinct patterns, and each is searched for only once.
class Prototypes {
 public:
  struct Match {
    std::size_t name;
    float similarity;
  };

  /// Makes the built-in prototypes.
  explicit Prototypes(float threshold);
  /// Makes the prototypes of `base`, with `patterns` added under `name`.
  Prototypes(const Prototypes& base, const std::string& name, std::span<const Pattern> patterns);

  [[nodiscard]] const std::vector<std::string>& names() const noexcept { return names_; }

  /// Finds and caches the matches of each pattern that has not been seen before.
  void search(std::span<const Finding> findings) const;
  /// The matches of a pattern that `search` has seen, best first. They last as long as this object.
  [[nodiscard]] std::span<const Match> matches(Pattern pattern) const;

 private:
  void add(const std::string& name, Pattern pattern);
  /// The patterns that are not cached yet, sorted. The caller holds `mutex_`.
  [[nodiscard]] std::vector<Pattern> new_patterns(std::span<const Finding> findings) const;

  float threshold_;
  std::vector<std::string> names_;
  std::vector<Pattern> patterns_;
  std::vector<std::size_t> owners_;  ///< For each pattern, the index of its name.
  std::optional<Corpus> corpus_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<Pattern, std::vector<Match>> found_;
};

}  // namespace nearfield::semantics
