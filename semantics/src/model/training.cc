#include "nearfield/semantics/training.h"

#include <algorithm>
#include <system_error>

#include "access.h"
#include "base/errors.h"
#include "base/log.h"
#include "compute/quantizing.h"
#include "grammar/verb.h"
#include "input/gold.h"
#include "input/lemmas.h"
#include "model/compiler.h"
#include "model/learning.h"

namespace nearfield::semantics {
namespace {

/// A training example: a verb of the treebank. It has no roleset if it is not a predicate there.
struct Lesson {
  Tree tree;
  Clause clause;
  GoldVerb gold;
};

std::vector<Lesson> lessons_of(const detail::Batch& batch) {
  std::vector<Lesson> lessons;
  for (std::size_t sentence = 0; sentence < batch.size(); ++sentence) {
    if (!has_roles(batch, sentence)) {
      continue;
    }
    const Tree tree = batch.tree(sentence);
    const std::vector<GoldVerb> verbs = gold_verbs(batch, sentence);
    for (auto index = batch.starts[sentence].predicate;
         index < batch.starts[sentence + 1].predicate; ++index) {
      const Id verb = batch.predicates[index].verb;
      const auto gold = std::ranges::find(verbs, verb, &GoldVerb::word);
      // Skip an unannotated verb, unless it only modifies a noun: its clause may just have been
      // left out, which does not mean that it has no arguments.
      if (gold != verbs.end() ||
          is_any(tree[verb].relation, Relation::kAmod, Relation::kCompound)) {
        lessons.push_back({tree, clause_of(tree, verb), gold != verbs.end() ? *gold : GoldVerb{}});
      }
    }
  }
  return lessons;
}

Attested attested_in(const std::vector<Lesson>& lessons) {
  Attested attested;
  for (const auto& [tree, clause, gold] : lessons) {
    if (!gold.roleset.empty()) {
      attested[tree[clause.verb].lemma].emplace(gold.roleset);
    }
  }
  return attested;
}

std::vector<SenseExample> sense_examples(const Model& model, const std::vector<Lesson>& lessons) {
  std::vector<SenseExample> examples;
  for (const auto& [tree, clause, gold] : lessons) {
    const Entry entry = model.lexicon().find(tree[clause.verb].lemma);
    SenseExample example{.options = {}, .answer = kMostSenses};
    for (unsigned position = 0; position < entry.senses; ++position) {
      const Sense& sense = model.senses[entry.first_sense + position];
      if (is_possible(tree, clause, sense)) {
        example.answer =
            model.names[sense.roleset] == gold.roleset ? example.options.size() : example.answer;
        std::vector<Hash>& features = example.options.emplace_back();
        for_sense_features(model.lexicon(), tree, clause, sense, position,
                           [&](Hash feature) { features.push_back(feature); });
      }
    }
    if (!gold.roleset.empty() && example.answer < example.options.size() &&
        example.options.size() > 1) {
      examples.push_back(std::move(example));
    }
  }
  return examples;
}

/// The examples use the senses that the model predicts, not the gold ones, as an analysis will.
std::vector<RoleExample> role_examples(const Model& model, const std::vector<Lesson>& lessons) {
  const Lexicon lexicon = model.lexicon();
  std::vector<RoleExample> examples;
  std::array<Candidate, kMostCandidates> candidates{};
  for (const auto& [tree, clause, gold] : lessons) {
    const Sense& sense = model.senses[choose_sense<compute::SingleThread>(lexicon, tree, clause)];
    const Id subject = understood_subject(tree, clause);
    for (const Candidate& candidate :
         std::span(candidates).first(find_candidates(tree, clause, candidates.data()))) {
      RoleExample& example = examples.emplace_back();
      example.label = gold.labels.empty() ? 0 : label_of(gold.labels[candidate.word]);
      role_features(lexicon, tree, clause, subject, sense, candidate, example.features);
    }
  }
  return examples;
}

}  // namespace

void train(const std::filesystem::path& model, const TrainOptions& options) {
  if (std::error_code missing; std::filesystem::equivalent(model, options.treebank, missing)) {
    refuse(model, " is the treebank, which the model would replace");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  std::uint64_t done = 0;
  const auto passed = [&] {
    cancellation.check();
    if (options.progress) {
      options.progress("train", ++done, 3 + 2 * kEpochs);
    }
  };
  Sentences treebank = Sentences::read(
      options.treebank, {options.skip_bad, cancellation.remaining(), options.interrupt});
  for (const std::string& message : treebank.skipped()) {
    write_log(LogLevel::kWarning, "skipped a sentence of " + message);
  }
  std::vector<Lesson> lessons = lessons_of(detail::Access::batch(treebank));
  if (attested_in(lessons).empty()) {
    refuse(options.treebank,
           " has no verb with a roleset in its 11th column; it must have the layout of Universal "
           "Propositions");
  }
  if (std::ranges::all_of(lessons, [](const Lesson& lesson) {
        return std::ranges::all_of(lesson.gold.labels, &std::string_view::empty);
      })) {
    refuse(
        options.treebank,
        " has no roles after its 11th column; it must have the layout of Universal Propositions");
  }
  passed();
  const VerbNet verbnet = read_verbnet(options.verbnet, cancellation);
  passed();
  const std::vector<Roleset> rolesets = read_propbank(options.propbank, cancellation);
  if (detail::Access::batch(treebank).lacks_lemmas) {
    treebank =
        with_lemmas(treebank, compile_lexicon(verbnet, rolesets, {}).lexicon(), cancellation);
    lessons = lessons_of(detail::Access::batch(treebank));
  }
  Model trained = compile_lexicon(verbnet, rolesets, attested_in(lessons));
  passed();
  trained.sense_weights = learn_senses(sense_examples(trained, lessons), passed);
  trained.role_weights = learn_roles(role_examples(trained, lessons), passed);
  trained.save(model);
}

}  // namespace nearfield::semantics
