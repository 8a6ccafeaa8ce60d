#include "collection/text/tokenizer.h"

namespace nearfield::collection {
namespace {

bool is_unspaced(CharacterClass kind) {
  return kind == CharacterClass::kIdeograph || kind == CharacterClass::kUnspaced;
}

/// The length of the punctuation at the start of `text` that can join a compound, or 0.
std::size_t joiner_length(std::string_view text) {
  if (text.starts_with("::")) {
    return 2;
  }
  return text.starts_with('.') || text.starts_with('-') || text.starts_with('@') ? 1 : 0;
}

}  // namespace

std::span<const Token> Tokenizer::split(std::string_view text) {
  folded_.assign(text);
  tokens_.clear();
  for (std::size_t position = 0; position < folded_.text().size();) {
    if (is_in_word(position)) {
      position = take_compound(position);
    } else if (is_unspaced(folded_[position])) {
      position = take_unspaced(position);
    } else {
      const std::size_t end = after(position);
      if (folded_[position] == CharacterClass::kEmoji) {
        add(position, end, TokenKind::kWord);
      }
      position = end;
    }
  }
  return tokens_;
}

std::size_t Tokenizer::take_compound(std::size_t start) {
  const std::size_t first_end = take_name(start);
  std::size_t end = first_end;
  while (is_in_word(end + joiner_length(from(end)))) {
    end = take_name(end + joiner_length(from(end)));
  }
  if (end == start + 1 && from(end).starts_with("++")) {
    end += 2;
  } else if (end == start + 1 && from(end).starts_with('#')) {
    end += 1;
  }
  if (end > first_end) {
    add(start, end, TokenKind::kCompound);
  }
  // The ending of a possessive is no word.
  return from(end).starts_with("'s") && !is_in_word(after(end + 1)) ? after(end + 1) : end;
}

std::size_t Tokenizer::take_name(std::size_t start) {
  const std::size_t first_end = take_word(start);
  std::size_t end = first_end;
  while (from(end).starts_with('_')) {
    const std::size_t next = folded_.text().find_first_not_of('_', end);
    if (!is_in_word(next)) {
      break;
    }
    end = take_word(next);
  }
  if (end > first_end) {
    add(start, end, TokenKind::kName);
  }
  return end;
}

std::size_t Tokenizer::take_word(std::size_t start) {
  std::size_t end = after(start);
  while (is_in_word(end)) {
    end = after(end);
  }
  if (from(end).starts_with("'t") && !is_in_word(after(end + 1))) {  // As in "don't".
    end = after(end + 1);
  }
  add(start, end, TokenKind::kWord);
  add_parts(start, end);
  return end;
}

void Tokenizer::add_parts(std::size_t start, std::size_t end) {
  std::size_t part = start;
  for (std::size_t position = after(start); position < end; position = after(position)) {
    if (starts_part(position)) {
      add(part, position, TokenKind::kPart);
      part = position;
    }
  }
  if (part > start) {
    add(part, end, TokenKind::kPart);
  }
}

std::size_t Tokenizer::take_unspaced(std::size_t start) {
  const std::size_t second = after(start);
  if (!is_unspaced(folded_[second])) {
    add(start, second, TokenKind::kAlone);
    return second;
  }
  // Two ideographs on their own are nearly always one word.
  const bool is_one_word =
      folded_[start] == folded_[second] && !is_unspaced(folded_[after(second)]);
  std::size_t position = start;
  while (is_unspaced(folded_[position])) {
    const std::size_t next = after(position);
    const bool may_be_word = folded_[position] == CharacterClass::kIdeograph && !is_one_word;
    add(position, next, may_be_word ? TokenKind::kIdeograph : TokenKind::kCharacter);
    if (is_unspaced(folded_[next])) {
      add(position, after(next), TokenKind::kPair);
    }
    position = next;
  }
  return position;
}

void Tokenizer::add(std::size_t start, std::size_t end, TokenKind kind) {
  if (end - start > kMaxTokenBytes) {
    end = start + kMaxTokenBytes;
    while ((folded_.text()[end] & 0xC0) == 0x80) {  // Within a character of UTF-8.
      --end;
    }
  }
  tokens_.push_back({folded_.text().substr(start, end - start), kind});
}

bool Tokenizer::is_in_word(std::size_t position) const noexcept {
  return folded_[position] >= CharacterClass::kLower && folded_[position] <= CharacterClass::kDigit;
}

bool Tokenizer::starts_part(std::size_t position) const noexcept {
  using enum CharacterClass;
  const CharacterClass before = folded_[position - 1];
  const CharacterClass here = folded_[position];
  if ((before == kDigit) != (here == kDigit)) {
    return true;
  }
  // "HTTPServer" has two parts, but "URLs" has one.
  const bool starts_word = folded_[position + 1] == kLower && folded_[position + 2] == kLower;
  return here == kUpper && (before == kLower || (before == kUpper && starts_word));
}

std::size_t Tokenizer::after(std::size_t position) const noexcept {
  ++position;
  while (folded_[position] == CharacterClass::kTail) {
    ++position;
  }
  return position;
}

}  // namespace nearfield::collection
