#include "input/batch.h"

#include <algorithm>

namespace nearfield::semantics {

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  return line;
}

bool is_blank(std::string_view line) {
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}

std::string_view column_of(std::string_view line, std::size_t column) {
  for (; column > 0; --column) {
    const std::size_t tab = line.find('\t');
    line.remove_prefix(tab != std::string_view::npos ? tab + 1 : line.size());
  }
  return line.substr(0, line.find('\t'));
}

std::string_view detail::Batch::id(std::size_t sentence) const {
  constexpr std::string_view kKey = "sent_id";
  for (std::string_view rest = text_from(sentence); rest.starts_with('#');) {
    std::string_view line = take_line(rest);
    line.remove_prefix(std::min(line.find_first_not_of("# "), line.size()));
    if (const std::size_t value = line.find_first_not_of(" =", kKey.size());
        line.starts_with(kKey) && value > kKey.size() && value != std::string_view::npos) {
      return line.substr(value, line.find_last_not_of(' ') + 1 - value);
    }
  }
  return {};
}

void detail::Batch::add_predicates(std::uint32_t first_token, Id words) {
  for (Id word = 1; word <= words; ++word) {
    if (is_predicate(tokens[first_token + word - 1])) {
      predicates.push_back({first_token, words, word});
    }
  }
}

}  // namespace nearfield::semantics
