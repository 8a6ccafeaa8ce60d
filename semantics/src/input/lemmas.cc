#include "input/lemmas.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "access.h"
#include "base/parallel.h"
#include "input/inflection.h"
#include "input/tokens.h"

namespace nearfield::semantics {
namespace {

constexpr std::size_t kSentencesPerTask = 256;

Columns columns_of(const detail::Batch& batch, std::size_t sentence, Id word) {
  Columns columns;
  std::string_view rest = batch.line(sentence, word);
  for (std::string_view& column : columns) {
    column = rest.substr(0, rest.find('\t'));
    rest.remove_prefix(std::min(column.size() + 1, rest.size()));
  }
  return columns;
}

/// Returns the text in lower case, with a straight apostrophe for a curly one.
std::string folded(std::string_view text) {
  constexpr std::string_view kCurlyApostrophe = "\xE2\x80\x99";
  std::string result(text);
  for (char& letter : result) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + ('a' - 'A')) : letter;
  }
  if (const std::size_t at = result.find(kCurlyApostrophe); at != std::string::npos) {
    result.replace(at, kCurlyApostrophe.size(), 1, '\'');
  }
  return result;
}

/// Whether a column, in any letter case, is one of two words in lower case.
bool is_either(std::string_view column, std::string_view first, std::string_view second) {
  const std::string text = folded(column);
  return text == first || text == second;
}

bool has_feature(const Columns& columns, std::string_view feature) {
  return columns[kFeats].find(feature) != std::string_view::npos;
}

bool is_tagged_past(const Columns& columns) {
  return is_either(columns[kXpos], "vbd", "vbn") || has_feature(columns, "Tense=Past");
}

bool is_tagged_base_or_present(const Columns& columns) {
  return is_either(columns[kXpos], "vb", "vbp") || has_feature(columns, "Tense=Pres") ||
         has_feature(columns, "VerbForm=Inf") || has_feature(columns, "Mood=Imp");
}

bool is_tagged_singular(const Columns& columns) {
  return folded(columns[kXpos]) == "nn" || has_feature(columns, "Number=Sing");
}

/// Whether an auxiliary forms the perfect, as in "she's left" but not "she's leaving" or "it's
/// made".
bool forms_perfect(const detail::Batch& batch, std::size_t sentence, Id auxiliary) {
  const Tree tree = batch.tree(sentence);
  if (tree[auxiliary].relation != Relation::kAux || tree[auxiliary].is_passive) {
    return false;
  }
  const Id head = tree[auxiliary].head;
  const Id next_auxiliary = tree.find_child(head, [&](Id child, const Token& token) {
    return child > auxiliary && is_any(token.relation, Relation::kAux, Relation::kCop);
  });
  const Columns next = columns_of(batch, sentence, next_auxiliary != 0 ? next_auxiliary : head);
  return is_tagged_past(next) || is_either(next[kForm], "been", "got");
}

/// Lists the predicates again, once lemmas are inferred. Without XPOS or a lemma, a copula such as
/// "is" was taken for a modal, and so not for a predicate.
void relist_predicates(detail::Batch& batch) {
  batch.predicates.clear();
  for (std::size_t sentence = 0; sentence < batch.size(); ++sentence) {
    batch.add_predicates(batch.starts[sentence].token, batch.tree(sentence).size());
    batch.starts[sentence + 1].predicate = static_cast<std::uint32_t>(batch.predicates.size());
  }
}

}  // namespace

std::string infer_lemma(const detail::Batch& batch, std::size_t sentence, Id word,
                        const Lexicon& lexicon) {
  const Columns columns = columns_of(batch, sentence, word);
  const std::string form = folded(columns[kForm]);
  switch (batch.tree(sentence)[word].pos) {
    case Pos::kVerb:
    case Pos::kAux:
      return is_any(std::string_view(form), "'s", "s", "'d", "d") &&
                     forms_perfect(batch, sentence, word)
                 ? "have"
                 : verb_lemma(form, !is_tagged_base_or_present(columns), lexicon);
    case Pos::kNoun:
      return is_tagged_singular(columns) ? form : without_s(form, lexicon);
    default:
      return is_any(std::string_view(form), "n't", "nt") ? "not" : form;
  }
}

Sentences with_lemmas(const Sentences& sentences, const Lexicon& lexicon,
                      Cancellation& cancellation) {
  const detail::Batch& given = detail::Access::batch(sentences);
  if (!given.lacks_lemmas) {
    return sentences;
  }
  auto completed = std::make_shared<detail::Batch>(given);
  completed->lacks_lemmas = false;
  const auto complete = [&](std::size_t sentence) {
    for (Id word = 1; word <= given.tree(sentence).size(); ++word) {
      Token& token = completed->tokens[given.starts[sentence].token + word - 1];
      if (needs_lemma(given.column(sentence, word, kLemma), token.pos)) {
        const std::string lemma = infer_lemma(given, sentence, word, lexicon);
        Columns columns = columns_of(given, sentence, word);
        columns[kLemma] = lemma;
        const Token inferred = make_token(columns);
        token.lemma = inferred.lemma;
        token.inflection = inferred.inflection;  // Without XPOS, the lemma tells a modal.
      }
    }
  };
  const std::size_t tasks = ceil_div(given.size(), kSentencesPerTask);
  parallel_for(tasks, thread_count(), cancellation, [&](std::size_t task, std::size_t /*worker*/) {
    const std::size_t end = std::min(given.size(), (task + 1) * kSentencesPerTask);
    for (std::size_t sentence = task * kSentencesPerTask; sentence < end; ++sentence) {
      complete(sentence);
    }
  });
  relist_predicates(*completed);
  return detail::Access::make<Sentences>(std::move(completed));
}

}  // namespace nearfield::semantics
