#pragma once

#include <string_view>

namespace nearfield::collection {

/// A language's commonest function words, which say nothing about a text's subject.
class StopWords {
 public:
  /// Has no words.
  StopWords() = default;
  /// `language` is one of Snowball's names. A language without a list has no words.
  explicit StopWords(std::string_view language);

  /// `word` is folded.
  [[nodiscard]] bool contains(std::string_view word) const noexcept;

 private:
  std::string_view list_;
};

}  // namespace nearfield::collection
