// Turns findings into the public structs, with names and words in place of numbers.
#include "nearfield/semantics/analysis.h"

#include "base/errors.h"
#include "input/lemmas.h"
#include "input/tokens.h"
#include "output/naming.h"

namespace nearfield::semantics {
namespace {

Phrase phrase_of(const Span& span, const std::vector<std::string>& words) {
  Phrase phrase{span.head, span.first, span.last};
  append_text(phrase.text, span, words);
  return phrase;
}

Verb describe(const detail::Findings& findings, std::size_t sentence, Id word,
              const Finding& finding, const std::vector<std::string>& words) {
  const Model& model = findings.model();
  const Prototypes& prototypes = *findings.engine->prototypes;
  Verb verb{.word = word,
            .lemma = lemma_of(findings, sentence, word, finding),
            .voice = std::string(kVoiceNames[finding.is_passive]),
            .roleset = model.names[model.senses[finding.sense].roleset],
            .frame = model.names[finding.frame]};
  for_classes(model, finding, [&](Name name) { verb.classes.push_back(model.names[name]); });
  for (const Role& role : std::span(finding.roles, finding.role_count)) {
    verb.arguments.push_back({phrase_of(role.phrase, words), std::string(kRoleNames[role.label]),
                              model.names[role.theta]});
  }
  for (const Move& move : std::span(finding.moves, finding.move_count)) {
    verb.movements.push_back({phrase_of(move.phrase, words),
                              std::string(kMoveNames[static_cast<std::size_t>(move.kind)]),
                              move.gap.head, std::string(to_string(move.gap.relation)),
                              move.gap.after});
  }
  for (const auto [name, similarity] : prototypes.matches(finding.pattern)) {
    verb.constructions.push_back({prototypes.names()[name], similarity});
  }
  return verb;
}

}  // namespace

std::string lemma_of(const detail::Findings& findings, std::size_t sentence, Id verb,
                     const Finding& finding) {
  const detail::Batch& batch = findings.batch();
  std::string text;
  for (const Id word : {verb, finding.particle}) {
    if (word != 0) {
      const std::string_view lemma = batch.column(sentence, word, kLemma);
      text.append(text.empty() ? "" : "_")
          .append(is_unspecified(lemma)
                      ? infer_lemma(batch, sentence, word, findings.model().lexicon())
                      : lemma);
    }
  }
  return text;
}

std::size_t Analysis::size() const noexcept { return findings_->input.size(); }
const Sentences& Analysis::input() const noexcept { return findings_->input; }
const std::string& Analysis::device() const noexcept { return *findings_->device; }

Sentence Analysis::sentence(std::size_t index) const {
  if (index >= size()) {
    refuse("there is no sentence ", index, " among ", size());
  }
  const detail::Batch& batch = findings_->batch();
  Sentence found{.number = index, .id = std::string(batch.id(index))};
  for (Id word = 1; word <= batch.tree(index).size(); ++word) {
    found.words.emplace_back(batch.column(index, word, kForm));
  }
  findings_->for_verbs(index, [&](Id verb, const Finding& finding) {
    found.verbs.push_back(describe(*findings_, index, verb, finding, found.words));
  });
  return found;
}

}  // namespace nearfield::semantics
