#include "collection/text/folding.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "collection/text/code_points.h"

namespace nearfield::collection {
namespace {

struct CodePointRange {
  CodePoint first;
  CodePoint last;
};

constexpr CodePointRange kIdeographs[] = {
    {0x3005, 0x3007},    // Iteration marks, and zero
    {0x3400, 0x9FFF},    // Han
    {0xAC00, 0xD7A3},    // Hangul syllables
    {0xF900, 0xFAFF},    // Han
    {0x20000, 0x3FFFF},  // Han
};
constexpr CodePointRange kUnspacedScripts[] = {
    {0x0E00, 0x0EFF},  // Thai and Lao
    {0x1000, 0x109F},  // Myanmar
    {0x1780, 0x17FF},  // Khmer
    {0x1950, 0x19DF},  // Tai Le and New Tai Lue
    {0x1A20, 0x1AAF},  // Tai Tham
    {0x1B00, 0x1B7F},  // Balinese
    {0x3040, 0x312F},  // Kana and Bopomofo
    {0x31F0, 0x31FF},  // Kana
    {0xA000, 0xA48F},  // Yi
    {0xA980, 0xA9FF},  // Javanese and Myanmar
};
constexpr CodePointRange kAccents[] = {
    {0x0300, 0x036F},  // Combining accents
    {0x0591, 0x05C7},  // Hebrew points
    {0x0640, 0x0640},  // The Arabic tatweel, which only stretches a word
    {0x064B, 0x065F},  // Arabic vowels
    {0x0670, 0x0670},  // The superscript alef
};
/// Where a letter's canonical decomposition is its base letter and accents.
constexpr CodePointRange kAccentedLetters[] = {
    {0x00C0, 0x03FF},  // Latin and Greek
    {0x0450, 0x0451},  // ѐ and ё. In Cyrillic, й is a letter of its own.
    {0x0622, 0x0626},  // Arabic letters with a hamza
    {0x1E00, 0x1FFF},  // Latin and Greek
};
/// Letters that Unicode does not decompose, and how they are typed in ASCII.
constexpr std::pair<CodePoint, std::string_view> kPlainSpellings[] = {
    {U'æ', "ae"}, {U'ð', "d"}, {U'ø', "o"}, {U'þ', "th"}, {U'đ', "d"},
    {U'ħ', "h"},  {U'ı', "i"}, {U'ł', "l"}, {U'œ', "oe"},
};

/// The longest decomposition, that of U+FDFA, has 18 code points.
using Decomposition = std::array<CodePoint, 32>;

constexpr auto kAsciiClasses = [] {
  std::array<CharacterClass, 128> classes{};
  std::fill(&classes['a'], &classes['z' + 1], CharacterClass::kLower);
  std::fill(&classes['A'], &classes['Z' + 1], CharacterClass::kUpper);
  std::fill(&classes['0'], &classes['9' + 1], CharacterClass::kDigit);
  return classes;
}();

bool is_ascii_byte(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

bool is_within(CodePoint point, std::span<const CodePointRange> ranges) {
  return std::ranges::any_of(ranges, [point](CodePointRange range) {
    return range.first <= point && point <= range.last;
  });
}

std::span<const CodePoint> decompose(CodePoint point, int options, Decomposition& parts) {
  const utf8proc_ssize_t count = utf8proc_decompose_char(
      point, parts.data(), std::ssize(parts), static_cast<utf8proc_option_t>(options), nullptr);
  return std::span(parts).first(std::clamp<utf8proc_ssize_t>(count, 0, std::ssize(parts)));
}

/// The replacements that come before Unicode's own.
CodePoint simplified(CodePoint point) {
  switch (point) {
    case U'İ':  // Unicode would fold it to an i with a second dot.
      return 'i';
    case U'ʼ':
    case U'’':
      return '\'';
    case U'‐':
    case U'‑':
      return '-';
    case 0x200B:  // Unicode would drop the zero-width space, and so join two words.
    case U'™':    // It would add "tm" to a word.
      return ' ';
    default:
      break;
  }
  // Each script has its digits in a row, from zero to nine.
  int digits = 0;
  while (utf8proc_category(point - digits) == UTF8PROC_CATEGORY_ND) {
    ++digits;
  }
  return digits > 0 ? '0' + (digits - 1) % 10 : point;
}

/// Unicode's canonical ordering. utf8proc's own takes quadratic time on a long run of marks.
void sort_marks(std::span<CodePoint> points) {
  const auto rank = [](CodePoint point) { return utf8proc_get_property(point)->combining_class; };
  for (auto first = points.begin(); first != points.end();) {
    const auto last = std::ranges::find(first, points.end(), 0, rank);
    if (last - first > 1) {
      std::ranges::stable_sort(first, last, {}, rank);
    }
    first = last == first ? last + 1 : last;
  }
}

/// The class of a character that folding has made.
CharacterClass class_of(CodePoint point) {
  if (point < std::ssize(kAsciiClasses)) {
    const CharacterClass kind = kAsciiClasses[point];
    return kind == CharacterClass::kLower ? CharacterClass::kLetter : kind;  // Its case is lost.
  }
  const utf8proc_property_t& property = *utf8proc_get_property(point);
  // Unicode counts © and ®, in Latin-1, among the pictographs.
  if (property.boundclass == UTF8PROC_BOUNDCLASS_EXTENDED_PICTOGRAPHIC && point > 0xFF) {
    return CharacterClass::kEmoji;
  }
  if (property.category >= UTF8PROC_CATEGORY_MN && property.category <= UTF8PROC_CATEGORY_ME) {
    return CharacterClass::kTail;
  }
  // The categories up to here are letters, numbers, and what this Unicode has not yet assigned.
  if (property.category > UTF8PROC_CATEGORY_NO) {
    return CharacterClass::kSeparator;
  }
  if (is_within(point, kIdeographs)) {
    return CharacterClass::kIdeograph;
  }
  return is_within(point, kUnspacedScripts) ? CharacterClass::kUnspaced : CharacterClass::kLetter;
}

}  // namespace

void FoldedText::assign(std::string_view text) {
  text_.clear();
  classes_.clear();
  while (!text.empty()) {
    const std::size_t ascii = std::ranges::find_if_not(text, is_ascii_byte) - text.begin();
    append_ascii(text.substr(0, ascii));
    text.remove_prefix(ascii);
    const std::size_t other = std::ranges::find_if(text, is_ascii_byte) - text.begin();
    if (other > 0) {
      append_unicode(text.substr(0, other));
      text.remove_prefix(other);
    }
  }
}

void FoldedText::append_ascii(std::string_view text) {
  const std::size_t start = text_.size();
  text_.append(text);
  classes_.resize(text_.size());
  char* bytes = text_.data() + start;
  CharacterClass* classes = classes_.data() + start;
  for (std::size_t i = 0; i < text.size(); ++i) {
    classes[i] = kAsciiClasses[static_cast<unsigned char>(bytes[i])];
    bytes[i] = static_cast<char>(bytes[i] + (classes[i] == CharacterClass::kUpper ? 'a' - 'A' : 0));
  }
}

void FoldedText::append_unicode(std::string_view text) {
  constexpr int kFolding =
      UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  // A combining mark may compose with the ASCII character before it.
  const CodePoint before = text_.empty() ? ' ' : static_cast<unsigned char>(text_.back());
  code_points_.assign(1, before);
  Decomposition parts;
  while (!text.empty()) {
    for (const CodePoint part : decompose(simplified(take_code_point(text)), kFolding, parts)) {
      if (part != 0x0307 || code_points_.back() != 'i') {  // As in the decomposed İ.
        code_points_.push_back(part);
      }
    }
  }
  sort_marks(code_points_);
  code_points_.resize(
      utf8proc_normalize_utf32(code_points_.data(), std::ssize(code_points_),
                               static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  const bool has_composed = code_points_.front() != before;
  if (has_composed) {
    text_.pop_back();
    classes_.pop_back();
  }
  for (const CodePoint point : std::span(code_points_).subspan(has_composed ? 0 : 1)) {
    append_code_point(text_, point);
    classes_.push_back(class_of(point));
    classes_.resize(text_.size(), CharacterClass::kTail);
  }
}

std::string without_accents(std::string_view word) {
  std::string plain;
  Decomposition parts;
  while (!word.empty()) {
    CodePoint point = take_code_point(word);
    if (is_within(point, kAccentedLetters)) {
      point = decompose(point, UTF8PROC_DECOMPOSE, parts).front();
    }
    const auto* spelling =
        std::ranges::find(kPlainSpellings, point, [](const auto& entry) { return entry.first; });
    if (spelling != std::end(kPlainSpellings)) {
      plain += spelling->second;
    } else if (!is_within(point, kAccents)) {
      append_code_point(plain, point);
    }
  }
  return plain;
}

bool is_ascii(std::string_view text) noexcept { return std::ranges::all_of(text, is_ascii_byte); }

std::string_view unicode_version() noexcept { return utf8proc_unicode_version(); }

}  // namespace nearfield::collection
