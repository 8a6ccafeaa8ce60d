// Scores an analysis against a treebank.
#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "base/errors.h"
#include "findings.h"
#include "input/gold.h"
#include "nearfield/semantics/analyzer.h"

namespace nearfield::semantics {
namespace {

using detail::Batch;
using detail::Findings;

double share(std::size_t part, std::size_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

/// Scores the words that the treebank tags as VERB. Roles found for one that is not a predicate
/// there count as wrong.
class RoleScorer {
 public:
  RoleScorer(const Batch& gold, const Findings& found) : gold_(gold), found_(found) {
    for (const Sense& sense : found.model().senses) {
      senses_.emplace(found.model().names[sense.roleset], &sense);
    }
  }

  void add(std::size_t sentence) {
    const Tree tree = gold_.tree(sentence);
    const std::vector<GoldVerb> verbs = gold_verbs(gold_, sentence);
    for (const GoldVerb& verb : verbs) {
      if (tree[verb.word].pos == Pos::kVerb) {
        add_gold(verb, found_.of_verb(sentence, verb.word));
      }
    }
    found_.for_verbs(sentence, [&](Id verb, const Finding& finding) {
      for (const Role& role :
           std::span(finding.roles, tree[verb].pos == Pos::kVerb ? finding.role_count : 0)) {
        ++roles.found;
        core.found += is_core(role.label) ? 1 : 0;
      }
    });
  }

  Score roles{"roles"};
  Score core{"core_roles"};
  Score senses{"senses"};
  Score thetas{"theta_roles"};
  Score coverage{"theta_coverage"};

 private:
  static void count(Score& score, bool is_right) {
    ++score.gold;
    score.right += is_right ? 1 : 0;
  }
  /// Counts one answer of a score that is an accuracy.
  static void judge(Score& score, bool is_right) {
    count(score, is_right);
    ++score.found;
  }

  void add_gold(const GoldVerb& verb, const Finding* finding) {
    const Model& model = found_.model();
    judge(senses,
          finding != nullptr && model.names[model.senses[finding->sense].roleset] == verb.roleset);
    const std::span given = finding != nullptr ? std::span(finding->roles, finding->role_count)
                                               : std::span<const Role>();
    const auto sense = senses_.find(verb.roleset);
    for (std::size_t word = 1; word < verb.labels.size(); ++word) {
      if (verb.labels[word].empty()) {
        continue;
      }
      const auto place =
          std::ranges::find(given, word, [](const Role& role) { return role.phrase.head; });
      const Role role = place != given.end() ? *place : Role{};
      const unsigned label = label_of(verb.labels[word]);
      count(roles, label != 0 && role.label == label);
      if (is_core(label)) {
        count(core, role.label == label);
        const Theta theta = sense != senses_.end() ? sense->second->thetas[label - 1] : 0;
        judge(coverage, theta != 0);
        if (theta != 0) {
          judge(thetas, role.theta == theta);
        }
      }
    }
  }

  const Batch& gold_;
  const Findings& found_;
  std::unordered_map<std::string_view, const Sense*> senses_;
};

/// Compares the words that have a label in MISC with the heads of the clauses that were found. The
/// treebank labels a conditional on the word that its condition depends on.
Score agreement(const Batch& gold, const Findings& found, const char* name, std::string_view label,
                std::string_view construction) {
  const Prototypes& prototypes = *found.engine->prototypes;
  Score score{name};
  for (std::size_t sentence = 0; sentence < gold.size(); ++sentence) {
    const Tree tree = found.batch().tree(sentence);
    std::set<Id> heads;
    found.for_verbs(sentence, [&](Id verb, const Finding& finding) {
      const bool has =
          construction.empty()
              ? std::ranges::count(std::span(finding.moves, finding.move_count),
                                   MoveKind::kRelativeClause, &Move::kind) > 0
              : std::ranges::any_of(prototypes.matches(finding.pattern), [&](auto match) {
                  return prototypes.names()[match.name] == construction;
                });
      if (const Id head = clause_of(tree, verb).head; has) {
        heads.insert(construction == "conditional" ? tree[head].head : head);
      }
    });
    score.found += heads.size();
    for (Id word = 1; word <= tree.size(); ++word) {
      std::string_view labels = gold.column(sentence, word, kMisc);
      labels.remove_prefix(std::min(labels.find("Cxn="), labels.size()));
      if (labels.substr(0, labels.find('|')).find(label) != std::string_view::npos) {
        ++score.gold;
        score.right += heads.count(word);
      }
    }
  }
  return score;
}

}  // namespace

double Score::precision() const noexcept { return share(right, found); }
double Score::recall() const noexcept { return share(right, gold); }
double Score::f1() const noexcept { return share(2 * right, found + gold); }

std::vector<Score> Analyzer::evaluate(const Sentences& gold, const std::optional<Sentences>& parsed,
                                      const AnalyzeOptions& options) const {
  const Analysis analysis = analyze(parsed.value_or(gold), options);
  const Batch& answers = detail::Access::batch(gold);
  const Findings& found = detail::Access::findings(analysis);
  if (analysis.size() != gold.size()) {
    refuse("parsed has ", analysis.size(), " sentences, but gold has ", gold.size());
  }
  RoleScorer scorer(answers, found);
  for (std::size_t sentence = 0; sentence < gold.size(); ++sentence) {
    if (found.batch().tree(sentence).size() != answers.tree(sentence).size()) {
      refuse_row("sentence", sentence, "has ", found.batch().tree(sentence).size(),
                 " words in parsed, but ", answers.tree(sentence).size(), " in gold");
    }
    for (Id word = 1; word <= answers.tree(sentence).size(); ++word) {
      if (found.batch().column(sentence, word, kForm) != answers.column(sentence, word, kForm)) {
        refuse_row("sentence", sentence, "has another word ", word, " in parsed than in gold");
      }
    }
    if (has_roles(answers, sentence)) {
      scorer.add(sentence);
    }
  }
  std::vector<Score> scores{
      scorer.roles,
      scorer.core,
      scorer.senses,
      scorer.thetas,
      scorer.coverage,
      agreement(answers, found, "relative_clauses", "rc-", ""),
      agreement(answers, found, "questions", "Interrogative", "question"),
      agreement(answers, found, "conditionals", "Conditional", "conditional"),
      agreement(answers, found, "existentials", "Existential", "existential")};
  std::erase_if(scores, [](const Score& score) { return score.gold == 0; });
  if (scores.empty()) {
    refuse("gold has no roles, and no constructions in MISC, to compare with");
  }
  return scores;
}

}  // namespace nearfield::semantics
