// Analyses one verb. A *team*, as in compute/quantizing.h, shares out its senses and then its
// candidates. On the CPU that is one thread, and on a GPU some lanes of a warp.
#pragma once

#include <cstdint>

#include "grammar/features.h"
#include "grammar/frames.h"

namespace nearfield::semantics {

/// A candidate's two best labels, and by how much they beat having none.
struct Verdict {
  std::int16_t margins[2];
  std::uint8_t labels[2];
};

/// The memory that a team shares.
struct Desk {
  Finding finding;
  Candidate candidates[kMostCandidates];
  Verdict verdicts[kMostCandidates];
  unsigned count;
};

template <class Team>
NEARFIELD_PORTABLE std::uint32_t choose_sense(const Lexicon& lexicon, const Tree& tree,
                                              const Clause& clause) {
  constexpr std::int32_t kLargestScore = (1 << 22) - 1;
  const Entry entry = lexicon.find(tree[clause.verb].lemma);
  std::uint32_t best = 0;  // A score and a position, packed so that the earlier wins a tie.
  for (std::uint32_t position = Team::lane(); position < entry.senses; position += Team::size()) {
    const Sense& sense = lexicon.senses[entry.first_sense + position];
    if (!is_possible(tree, clause, sense)) {
      continue;
    }
    std::int32_t score = 0;
    if (entry.senses > 1) {
      for_sense_features(lexicon, tree, clause, sense, position, [&](Hash feature) {
        score += lexicon.sense_weights[feature & lexicon.sense_mask];
      });
    }
    score =
        score > kLargestScore ? kLargestScore : (score < -kLargestScore ? -kLargestScore : score);
    const std::uint32_t key = static_cast<std::uint32_t>(score + kLargestScore + 1) * kMostSenses +
                              (kMostSenses - 1 - position);
    best = key > best ? key : best;
  }
  best = Team::max(best);
  return best != 0 ? entry.first_sense + (kMostSenses - 1 - best % kMostSenses) : 0;
}

NEARFIELD_PORTABLE Verdict judge(const Lexicon& lexicon, const Hash (&features)[kRoleFeatures]) {
  std::int16_t scores[kLabels] = {};
  for (const Hash feature : features) {
    const RoleWeights weights = lexicon.role_weights[feature & lexicon.role_mask];
    for (unsigned label = 0; label < kLabels; ++label) {
      scores[label] = static_cast<std::int16_t>(scores[label] + weights.of[label]);
    }
  }
  Verdict verdict{};
  for (unsigned label = 1; label < kLabels; ++label) {
    const auto margin = static_cast<std::int16_t>(scores[label] - scores[0]);
    if (margin > verdict.margins[0]) {
      verdict = {{margin, verdict.margins[0]},
                 {static_cast<std::uint8_t>(label), verdict.labels[0]}};
    } else if (margin > verdict.margins[1]) {
      verdict.margins[1] = margin;
      verdict.labels[1] = static_cast<std::uint8_t>(label);
    }
  }
  return verdict;
}

/// `describe(candidate, features)` writes a candidate's features.
template <class Team, class Describe>
NEARFIELD_PORTABLE void judge_candidates(const Lexicon& lexicon, Desk& desk, Describe describe) {
#if defined(__CUDACC__) || defined(__HIP__)
  for (unsigned index = Team::lane(); index < desk.count; index += Team::size()) {
    Hash features[kRoleFeatures];
    describe(desk.candidates[index], features);
    desk.verdicts[index] = judge(lexicon, features);
  }
#else
  // A CPU has no other warps to run while it waits for the weights, so prefetch them.
  Hash features[kMostCandidates][kRoleFeatures];
  for (unsigned index = 0; index < desk.count; ++index) {
    describe(desk.candidates[index], features[index]);
    for (const Hash feature : features[index]) {
      __builtin_prefetch(&lexicon.role_weights[feature & lexicon.role_mask]);
    }
  }
  for (unsigned index = 0; index < desk.count; ++index) {
    desk.verdicts[index] = judge(lexicon, features[index]);
  }
#endif
}

/// Assigns roles greedily, most confident first. Once a core role is given, other candidates for it
/// take their second choice, unless they are very confident: in "let me know", both "me" and "know"
/// are ARG1.
NEARFIELD_PORTABLE void settle_roles(Desk& desk) {
  constexpr int kBeyondDoubt = 90;
  Finding& finding = desk.finding;
  std::uint32_t taken = 0;
  while (finding.role_count < kMostRoles) {
    unsigned surest = 0;
    for (unsigned index = 1; index < desk.count; ++index) {
      surest = desk.verdicts[index].margins[0] > desk.verdicts[surest].margins[0] ? index : surest;
    }
    if (desk.count == 0 || desk.verdicts[surest].labels[0] == 0) {
      return;
    }
    Verdict& verdict = desk.verdicts[surest];
    const std::uint8_t label = verdict.labels[0];
    if (is_core(label) && (taken >> label & 1) != 0 &&
        verdict.margins[0] - verdict.margins[1] < kBeyondDoubt) {
      verdict = {{verdict.margins[1], 0}, {verdict.labels[1], 0}};
      continue;
    }
    taken |= 1U << label;
    verdict = {};
    const Id word = desk.candidates[surest].word;
    unsigned place = finding.role_count++;
    for (; place > 0 && finding.roles[place - 1].phrase.head > word; --place) {
      finding.roles[place] = finding.roles[place - 1];
    }
    finding.roles[place] = {{word, word, word}, label, 0};
  }
}

/// Leaves the result in `desk.finding`, visible to the whole team.
template <class Team>
NEARFIELD_PORTABLE void analyze_verb(const Lexicon& lexicon, const Token* tokens,
                                     Predicate predicate, Desk& desk) {
  const Tree tree(tokens + predicate.first_token, predicate.words);
  const Clause clause = clause_of(tree, predicate.verb);
  const Id subject = understood_subject(tree, clause);
  const std::uint32_t sense = choose_sense<Team>(lexicon, tree, clause);
  Finding& finding = desk.finding;
  Team::sync();
  if (Team::lane() == 0) {
    finding = {};
    finding.sense = sense;
    finding.particle = clause.head == clause.verb ? clause.particle : 0;
    finding.is_passive = clause.is_passive ? 1 : 0;
    finding.pattern = PatternFinder(tree, clause).find();
    finding.move_count = MoveFinder(tree, clause, finding.moves).find(subject) & 0x7FU;
    desk.count = find_candidates(tree, clause, desk.candidates);
  }
  Team::sync();
  judge_candidates<Team>(
      lexicon, desk, [&](const Candidate& candidate, Hash(&features)[kRoleFeatures]) {
        role_features(lexicon, tree, clause, subject, lexicon.senses[sense], candidate, features);
      });
  Team::sync();
  if (Team::lane() == 0) {
    settle_roles(desk);
    FrameMatcher(tree, clause, subject, finding).match(lexicon);
  }
  Team::sync();
  for (unsigned index = Team::lane(); index < finding.role_count; index += Team::size()) {
    Span& phrase = finding.roles[index].phrase;
    phrase = span_of(tree, phrase.head, clause.verb);
  }
  Team::sync();
}

}  // namespace nearfield::semantics
