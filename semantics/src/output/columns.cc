// Three threads take a group of the columns each.
#include "output/columns.h"

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/parallel.h"
#include "input/tokens.h"
#include "output/naming.h"

namespace nearfield::semantics {
namespace {

using Buffers = std::map<std::string, MatrixView>;

template <class Values>
void move_out(Buffers& buffers, const std::string& name, Values values) {
  using Value = std::conditional_t<std::is_same_v<Values, std::string>, std::uint8_t,
                                   typename Values::value_type>;
  const auto owner = std::make_shared<const Values>(std::move(values));
  MatrixView& view = buffers[name] =
      MatrixView::of(reinterpret_cast<const Value*>(owner->data()), 1, owner->size());
  view.owner = owner;
}

struct Offsets {
  void close(std::size_t end) { ends.push_back(static_cast<std::int64_t>(end)); }
  void move_to(Buffers& buffers, const std::string& name) {
    move_out(buffers, name + ".offsets", std::move(ends));
  }

  std::vector<std::int64_t> ends{0};
};

struct Texts {
  void add(std::string_view text) { offsets.close(bytes.append(text).size()); }
  void move_to(Buffers& buffers, const std::string& name) {
    offsets.move_to(buffers, name);
    move_out(buffers, name + ".bytes", std::move(bytes));
  }

  Offsets offsets;
  std::string bytes;
};

/// A dictionary-encoded column of strings. The strings that are added must outlive it.
struct Labels {
  void add(std::string_view text) {
    const auto [place, is_new] = known.try_emplace(text, static_cast<std::int32_t>(known.size()));
    if (is_new) {
      texts.add(text);
    }
    indices.push_back(place->second);
  }
  void move_to(Buffers& buffers, const std::string& name) {
    texts.move_to(buffers, name);
    move_out(buffers, name + ".indices", std::move(indices));
  }

  std::unordered_map<std::string_view, std::int32_t> known;
  Texts texts;
  std::vector<std::int32_t> indices;
};

struct Phrases {
  void add(const Span& span, const std::vector<std::string_view>& words) {
    heads.push_back(span.head);
    firsts.push_back(span.first);
    lasts.push_back(span.last);
    append_text(texts.bytes, span, words);
    texts.add({});
  }
  void move_to(Buffers& buffers, const std::string& name) {
    lists.move_to(buffers, name);
    move_out(buffers, name + ".head", std::move(heads));
    move_out(buffers, name + ".first", std::move(firsts));
    move_out(buffers, name + ".last", std::move(lasts));
    texts.move_to(buffers, name + ".text");
  }

  Offsets lists;
  std::vector<std::int32_t> heads;
  std::vector<std::int32_t> firsts;
  std::vector<std::int32_t> lasts;
  Texts texts;
};

void read_words(const detail::Batch& batch, std::size_t sentence,
                std::vector<std::string_view>& words) {
  words.clear();
  for (Id word = 1; word <= batch.tree(sentence).size(); ++word) {
    words.push_back(batch.column(sentence, word, kForm));
  }
}

Buffers verb_columns(const detail::Findings& findings, std::size_t first_number) {
  const Model& model = findings.model();
  std::vector<std::int64_t> sentences;
  std::vector<std::int32_t> words;
  Texts ids;
  Texts lemmas;
  Labels voices;
  Labels rolesets;
  Labels frames;
  Offsets class_lists;
  Labels classes;
  for (std::size_t sentence = 0; sentence < findings.input.size(); ++sentence) {
    const std::string_view id = findings.batch().id(sentence);
    findings.for_verbs(sentence, [&](Id verb, const Finding& finding) {
      sentences.push_back(static_cast<std::int64_t>(first_number + sentence));
      words.push_back(verb);
      ids.add(id);
      lemmas.add(lemma_of(findings, sentence, verb, finding));
      voices.add(kVoiceNames[finding.is_passive]);
      rolesets.add(model.names[model.senses[finding.sense].roleset]);
      frames.add(model.names[finding.frame]);
      for_classes(model, finding, [&](Name name) { classes.add(model.names[name]); });
      class_lists.close(classes.indices.size());
    });
  }
  Buffers buffers;
  move_out(buffers, "sentence", std::move(sentences));
  move_out(buffers, "word", std::move(words));
  ids.move_to(buffers, "sentence_id");
  lemmas.move_to(buffers, "lemma");
  voices.move_to(buffers, "voice");
  rolesets.move_to(buffers, "roleset");
  frames.move_to(buffers, "frame");
  class_lists.move_to(buffers, "classes");
  classes.move_to(buffers, "classes.name");
  return buffers;
}

Buffers argument_columns(const detail::Findings& findings) {
  Phrases phrases;
  Labels roles;
  Labels thetas;
  std::vector<std::string_view> words;
  for (std::size_t sentence = 0; sentence < findings.input.size(); ++sentence) {
    read_words(findings.batch(), sentence, words);
    findings.for_verbs(sentence, [&](Id /*verb*/, const Finding& finding) {
      for (const Role& role : std::span(finding.roles, finding.role_count)) {
        phrases.add(role.phrase, words);
        roles.add(kRoleNames[role.label]);
        thetas.add(findings.model().names[role.theta]);
      }
      phrases.lists.close(phrases.heads.size());
    });
  }
  Buffers buffers;
  phrases.move_to(buffers, "arguments");
  roles.move_to(buffers, "arguments.role");
  thetas.move_to(buffers, "arguments.theta");
  return buffers;
}

Buffers structure_columns(const detail::Findings& findings) {
  const Prototypes& prototypes = *findings.engine->prototypes;
  Phrases phrases;
  Labels kinds;
  Labels relations;
  std::vector<std::int32_t> gap_heads;
  std::vector<std::int32_t> gap_places;
  Offsets construction_lists;
  Labels names;
  std::vector<float> similarities;
  std::vector<std::string_view> words;
  for (std::size_t sentence = 0; sentence < findings.input.size(); ++sentence) {
    findings.for_verbs(sentence, [&](Id /*verb*/, const Finding& finding) {
      for (const Move& move : std::span(finding.moves, finding.move_count)) {
        read_words(findings.batch(), sentence, words);
        phrases.add(move.phrase, words);
        kinds.add(kMoveNames[static_cast<std::size_t>(move.kind)]);
        relations.add(to_string(move.gap.relation));
        gap_heads.push_back(move.gap.head);
        gap_places.push_back(move.gap.after);
      }
      phrases.lists.close(phrases.heads.size());
      for (const auto [name, similarity] : prototypes.matches(finding.pattern)) {
        names.add(prototypes.names()[name]);
        similarities.push_back(similarity);
      }
      construction_lists.close(similarities.size());
    });
  }
  Buffers buffers;
  phrases.move_to(buffers, "movements");
  kinds.move_to(buffers, "movements.kind");
  relations.move_to(buffers, "movements.gap_relation");
  move_out(buffers, "movements.gap_head", std::move(gap_heads));
  move_out(buffers, "movements.gap_after", std::move(gap_places));
  construction_lists.move_to(buffers, "constructions");
  names.move_to(buffers, "constructions.name");
  move_out(buffers, "constructions.similarity", std::move(similarities));
  return buffers;
}

}  // namespace

Buffers columns_of(const Analysis& analysis, std::size_t first_number) {
  const detail::Findings& findings = detail::Access::findings(analysis);
  std::array<Buffers, 3> groups;
  Cancellation never;
  parallel_for(groups.size(), thread_count(), never,
               [&](std::size_t group, std::size_t /*worker*/) {
                 groups[group] = group == 0 ? argument_columns(findings)
                                            : (group == 1 ? verb_columns(findings, first_number)
                                                          : structure_columns(findings));
               });
  groups[0].merge(groups[1]);
  groups[0].merge(groups[2]);
  return std::move(groups[0]);
}

}  // namespace nearfield::semantics
