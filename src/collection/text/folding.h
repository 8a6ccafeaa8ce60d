// Makes text that differs only in case or in Unicode form equal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield::collection {

/// What a character means for finding words.
enum class CharacterClass : std::uint8_t {
  kSeparator,
  kLower,   ///< An ASCII letter that was in lower case.
  kUpper,   ///< An ASCII letter that was in upper case.
  kLetter,  ///< Any other letter of a script that has spaces between words.
  kDigit,
  kIdeograph,  ///< Han or Hangul: one character may be a whole word.
  kUnspaced,   ///< A letter of another script without spaces, such as kana or Thai.
  kEmoji,
  kTail,  ///< A later byte of a character, or a byte of a combining mark.
};

/// Text after Unicode's NFKC_Casefold. Besides, all digits and apostrophes are ASCII, and a byte
/// that is not UTF-8 is a space.
class FoldedText {
 public:
  /// Replaces the text. Takes O(n log n) time at worst.
  void assign(std::string_view text);

  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  /// The class of the byte at `position`. Past the end, it is kSeparator.
  [[nodiscard]] CharacterClass operator[](std::size_t position) const noexcept {
    return position < classes_.size() ? classes_[position] : CharacterClass::kSeparator;
  }

 private:
  void append_ascii(std::string_view text);
  void append_unicode(std::string_view text);

  std::string text_;
  std::vector<CharacterClass> classes_;
  std::vector<std::int32_t> code_points_;
};

/// A folded word without the marks that writers often leave out: Latin and Greek accents, the dots
/// of ё, and Arabic and Hebrew vowels. Marks of other scripts, such as Indic vowels, stay.
[[nodiscard]] std::string without_accents(std::string_view word);

[[nodiscard]] bool is_ascii(std::string_view text) noexcept;

/// The version of Unicode that folding follows, such as "15.0.0".
[[nodiscard]] std::string_view unicode_version() noexcept;

}  // namespace nearfield::collection
