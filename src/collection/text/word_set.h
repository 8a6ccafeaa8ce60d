#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nearfield::collection {

/// The words that a `$words` filter asks for. Case, Unicode form and accents do not matter. No word
/// is stemmed or dropped. Its const methods are thread-safe.
class WordSet {
 public:
  explicit WordSet(std::string_view text);

  /// Whether the text had no word, only spaces and punctuation.
  [[nodiscard]] bool empty() const noexcept { return words_.empty(); }

  /// Whether `text` has all the words, in any order. Each may be a part of an identifier there, or
  /// lie inside a sentence of a script without spaces.
  [[nodiscard]] bool is_in(std::string_view text) const;

 private:
  std::vector<std::string> words_;  ///< Sorted and distinct.
};

}  // namespace nearfield::collection
