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

/// kTraits floats for each pattern.
[[nodiscard]] std::vector<float> vectors_of(std::span<const Pattern> patterns);
/// A flat corpus of those, under cosine.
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

  /// The built-in ones.
  explicit Prototypes(float threshold);
  /// Those of `base`, and more.
  Prototypes(const Prototypes& base, const std::string& name, std::span<const Pattern> patterns);

  [[nodiscard]] const std::vector<std::string>& names() const noexcept { return names_; }

  /// Searches for the patterns that are new.
  void search(std::span<const Finding> findings) const;
  /// Of a pattern that has been searched for, best first. They last as long as this object.
  [[nodiscard]] std::span<const Match> matches(Pattern pattern) const;

 private:
  void add(const std::string& name, Pattern pattern);
  /// Sorted. Needs the lock.
  [[nodiscard]] std::vector<Pattern> new_patterns(std::span<const Finding> findings) const;

  float threshold_;
  std::vector<std::string> names_;
  std::vector<Pattern> patterns_;
  std::vector<std::size_t> owners_;  ///< Each one's name.
  std::optional<Corpus> corpus_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<Pattern, std::vector<Match>> found_;
};

}  // namespace nearfield::semantics
