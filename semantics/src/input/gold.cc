#include "input/gold.h"

#include <algorithm>

namespace nearfield::semantics {
namespace {

bool is_filled(std::string_view cell) { return !cell.empty() && cell != "_"; }

}  // namespace

bool has_roles(const detail::Batch& batch, std::size_t sentence) {
  for (std::string_view rest = batch.text_from(sentence); rest.starts_with('#');) {
    if (const std::string_view line = take_line(rest);
        line.starts_with("# propbank") && line.find("no-up") != std::string_view::npos) {
      return false;
    }
  }
  return std::ranges::count(batch.line(sentence, 1), '\t') >= kRoleset;
}

std::vector<GoldVerb> gold_verbs(const detail::Batch& batch, std::size_t sentence) {
  const Id words = batch.tree(sentence).size();
  std::vector<GoldVerb> verbs;
  for (Id word = 1; word <= words; ++word) {
    if (const std::string_view roleset = batch.column(sentence, word, kRoleset);
        is_filled(roleset)) {
      verbs.push_back({word, roleset, std::vector<std::string_view>(words + 1)});
    }
  }
  for (Id word = 1; word <= words; ++word) {
    std::string_view line = batch.line(sentence, word);
    for (std::size_t column = 0; column <= kRoleset + verbs.size() && !line.empty(); ++column) {
      const std::string_view label = column_of(line, 0);
      line.remove_prefix(std::min(label.size() + 1, line.size()));
      if (column > kRoleset && is_filled(label) && label != "V") {
        verbs[column - kRoleset - 1].labels[word] = label;
      }
    }
  }
  return verbs;
}

}  // namespace nearfield::semantics
