#include "output/annotation.h"

#include <algorithm>
#include <string_view>

namespace nearfield::semantics {
namespace {

/// Writes a word's role columns. A verb that the lexicon lacks gets the roleset LEMMA.01, since
/// readers need one to see it as a predicate.
void write_roles(std::string& out, const Sentence& sentence, std::size_t word) {
  const auto own = std::ranges::find(sentence.verbs, word, &Verb::word);
  out.append("\t").append(own == sentence.verbs.end()
                              ? "_"
                              : (own->roleset.empty() ? own->lemma + ".01" : own->roleset));
  for (const Verb& verb : sentence.verbs) {
    const auto argument = std::ranges::find(verb.arguments, word, &Argument::head);
    out.append("\t").append(
        verb.word == word ? "V" : (argument != verb.arguments.end() ? argument->role : "_"));
  }
}

/// Writes the lines of `source` up to its first blank one.
void write_block(std::string& out, std::string_view source, const Sentence& sentence) {
  const std::size_t start = out.size();
  std::size_t words = 0;
  for (std::string_view line = take_line(source); !is_blank(line); line = take_line(source)) {
    if (!line.starts_with('#')) {
      const std::string_view last = column_of(line, kMisc);
      const bool is_word = column_of(line, kIdColumn).find_first_of("-.") == std::string_view::npos;
      out.append(line.substr(0, last.data() - line.data() + last.size()));
      write_roles(out, sentence, is_word ? ++words : 0);
      out += '\n';
    } else if (!line.starts_with("# propbank")) {  // Drop comments about the old roles.
      out.append(line) += '\n';
    }
  }
  if (out.size() > start) {
    out += '\n';
  }
}

}  // namespace

void write_annotated(std::string& out, const detail::Batch& batch, std::size_t index,
                     const Sentence& sentence) {
  write_remarks(out, batch, index);
  write_block(out, batch.text_from(index), sentence);
}

void write_remarks(std::string& out, const detail::Batch& batch, std::size_t index) {
  const std::uint64_t first = index > 0 ? batch.starts[index - 1].text : 0;
  for (auto remark = std::ranges::lower_bound(batch.remarks, first);
       remark != batch.remarks.end() && *remark < batch.starts[index].text; ++remark) {
    write_block(out, std::string_view(batch.text).substr(*remark), {});
  }
}

}  // namespace nearfield::semantics
