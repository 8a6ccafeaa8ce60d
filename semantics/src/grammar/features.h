// The features from which senses and roles are predicted. A *feature* is the hash of a few facts,
// and indexes a table of weights (feature hashing). Training and analysis share this file, and a
// change to it needs a new model format.
#pragma once

#include "grammar/clause.h"
#include "grammar/lexicon.h"

namespace nearfield::semantics {

template <class... Facts>
NEARFIELD_PORTABLE Hash mix(Hash hash, Facts... facts) {
  ((hash = (hash * 0x9E37'79B1U + static_cast<Hash>(facts)) * 0x85EB'CA6BU, hash ^= hash >> 15),
   ...);
  return hash;
}

/// Whether the word that a sense needs, such as "up" for give_up, depends on the verb or is the
/// preposition of a dependent.
NEARFIELD_PORTABLE bool is_possible(const Tree& tree, const Clause& clause, const Sense& sense) {
  return sense.needs == 0 || tree.find_child(clause.verb, [&](Id child, const Token& token) {
    return token.lemma == sense.needs || tree.marker(child) == sense.needs;
  }) != 0;
}

/// Calls `use(feature)` for the sense at this position among its lemma's.
template <class Use>
NEARFIELD_PORTABLE void for_sense_features(const Lexicon& lexicon, const Tree& tree,
                                           const Clause& clause, const Sense& sense,
                                           unsigned position, Use use) {
  using enum Relation;
  const Token verb = tree[clause.verb];
  const Hash own = mix(1, sense.key, verb.lemma);
  const Hash particle = tree[clause.particle].lemma;
  const bool fits_particle = particle == sense.needs;
  Hash roles = 0;
  for (const std::uint8_t function : sense.functions) {
    roles = 2 * roles + (function != 0 ? 1 : 0);
  }
  use(own);
  use(mix(2, fits_particle, sense.needs != 0, particle != 0));
  use(mix(3, position < 4 ? position : 4, sense.needs != 0, sense.readings > 0));
  use(mix(4, roles, clause.valency(), clause.is_passive));
  use(mix(5, own, clause.valency(), clause.is_passive));
  use(mix(6, own, verb.inflection, verb.relation));
  use(mix(7, own, particle));
  use(mix(8, own, tree[verb.head].lemma));
  use(mix(9, own, tree[clause.verb + 1].lemma));
  use(mix(10, own, tree[clause.verb - 1].lemma));
  use(mix(11, sense.kin, clause.valency(), clause.is_passive));
  // A light verb's object is a noun that names an event, and so is often a verb too.
  const bool is_event = lexicon.find(tree[clause.object].lemma).senses > 0;
  use(mix(17, own, is_event, tree[tree.child(clause.object, kDet)].lemma));
  use(mix(18, own, is_event, tree.marker(tree.child(clause.object, kNmod)),
          tree.child(clause.object, kAcl) != 0));
  tree.for_children(clause.verb, [&](Id child, const Token& token) {
    if (!is_any(token.relation, kPunct, kCc, kConj, kParataxis, kDiscourse)) {
      const Hash marker = tree.marker(child);
      const Relation relation = token.relation == kIobj ? kObj : token.relation;
      use(mix(12, own, relation, marker));
      use(mix(13, own, relation, token.pos, token.inflection));
      use(mix(14, own, token.lemma));
      use(mix(15, sense.kin, relation, marker));
      use(mix(16, relation, token.lemma == sense.needs, marker != 0 && marker == sense.needs));
    }
  });
}

/// A word that may be an argument, and the relations that lead to it from the verb.
struct Candidate {
  Id word;
  Id ascent;  ///< How many steps of `path` lead up the tree.
  Hash path;
};
inline constexpr unsigned kMostCandidates = 32;

/// Writes the candidate arguments: the clause's own parts, and those of the clauses above from
/// which it may inherit. Returns how many it has written.
NEARFIELD_PORTABLE unsigned find_candidates(const Tree& tree, const Clause& clause,
                                            Candidate* candidates) {
  using enum Relation;
  constexpr Id kMostAscent = 4;
  unsigned count = 0;
  const auto add = [&](Id word, Id ascent, Hash path) {
    if (count < kMostCandidates && word != clause.verb) {
      candidates[count++] = {word, ascent, path};
    }
  };
  const auto step_down = [&](Hash path, Id parent, const Token& token) {
    const bool is_lone = token.relation == kIobj && tree.child(parent, kObj) == 0;
    return mix(path, is_lone ? kObj : token.relation);
  };
  Hash path = clause.head != clause.verb ? 1 : 0;
  add(clause.head, 0, path);
  tree.for_children(clause.head, [&](Id child, const Token& token) {
    if (!is_any(token.relation, kPunct, kCase, kDet, kFixed) &&
        (token.relation != kAux || token.inflection == Inflection::kModal)) {
      add(child, 0, step_down(path, clause.head, token));
    }
  });

  Id below = clause.head;
  bool lacks_subject = clause.subject == 0;
  for (Id ascent = 1; ascent <= kMostAscent && tree[below].head != 0; ++ascent) {
    const Relation relation = tree[below].relation;
    const Id above = tree[below].head;
    const bool is_modifier = is_any(relation, kAcl, kRelative, kAmod, kCompound);
    const bool shares = is_any(relation, kConj, kXcomp);
    path = mix(path, relation, 0);
    if (is_modifier || (ascent == 1 && relation != kConj)) {
      add(above, ascent, path);
    }
    tree.for_children(above, [&](Id child, const Token& token) {
      const bool is_term = is_any(token.relation, kNsubj, kCsubj, kObj, kIobj, kPossessor) &&
                           (lacks_subject || shares);
      const bool is_shared = shares && ascent <= 2 && child < below &&
                             (is_any(token.relation, kAdvmod, kObl, kAdvcl, kDiscourse) ||
                              token.inflection == Inflection::kModal);
      if (child != below && (is_term || is_shared)) {
        add(child, ascent, step_down(path, above, token));
      }
    });
    if (!lacks_subject && !shares) {
      break;
    }
    lacks_subject &= tree.child(above, kNsubj) == 0;
    below = above;
  }
  return count;
}

inline constexpr unsigned kRoleFeatures = 48;

/// Writes a candidate's features. `subject` is from understood_subject.
NEARFIELD_PORTABLE void role_features(const Lexicon& lexicon, const Tree& tree,
                                      const Clause& clause, Id subject, const Sense& sense,
                                      const Candidate& candidate, Hash (&features)[kRoleFeatures]) {
  using enum Relation;
  const Token verb = tree[clause.verb];
  const Token word = tree[candidate.word];
  const Hash marker = tree.marker(candidate.word);
  const Hash path = candidate.path;
  const bool is_before = candidate.word < clause.verb;
  const bool is_subject = candidate.word == subject;
  // An understood subject gets the same features as the clause's own.
  const Hash slot = mix(is_subject ? 2 : path, clause.is_passive);
  const Hash phrase = mix(slot, marker);
  const Hash roleset = sense.key != 0 ? sense.key : verb.lemma;
  const Hash frame = mix(clause.valency(), clause.stranded != 0);
  const Id first_child = word.first_child < candidate.word ? word.first_child : 0;
  const Hash opening = tree[first_child].lemma;
  const Hash modifier = tree[tree.find_child(candidate.word, [](Id, const Token& token) {
                          return is_any(token.relation, kDet, kAmod, kNummod, kAdvmod, kPossessor);
                        })].lemma;
  const int apart = is_before ? clause.verb - candidate.word : candidate.word - clause.verb;
  const int distance = apart < 4 ? apart : (apart < 8 ? 4 : 5);
  const bool is_relative = tree[tree.first_conjunct(clause.head)].relation == kRelative;
  const Hash governor = candidate.ascent > 0 ? tree[tree[clause.head].head].lemma : 0;
  const Relation pronoun =
      tree[tree.find_child(clause.head, [](Id, const Token& token) {
        return token.is_wh || (is_one_of<"that">(token.lemma) && token.relation != kMark);
      })].relation;

  unsigned count = 0;
  const auto add = [&](auto... facts) {
    features[count] = mix(count + 1, facts...);
    ++count;
  };
  add(path, clause.is_passive, is_before);
  add(path, is_subject, frame);
  add(path, word.pos, word.inflection, is_before);
  add(path, marker, is_before);
  add(path, verb.inflection, tree[clause.mark].lemma, clause.subject != 0);
  add(path, governor);
  add(path, distance, is_before);
  add(path, is_subject, clause.is_passive, frame, pronoun);
  add(path, word.lemma);
  add(slot, word.lemma, is_relative);
  add(word.lemma);
  add(word.lemma, marker);
  add(word.lemma, is_before, tree[candidate.word + 1].lemma);
  add(word.lemma, tree[candidate.word - 1].lemma);
  add(phrase, word.pos);
  add(phrase, modifier);
  add(word.relation, opening, tree[first_child + 1].lemma);
  add(word.relation, marker, word.inflection, tree.child(candidate.word, kNsubj) != 0);
  add(slot, word.is_wh, is_relative, is_before, word.pos);
  add(roleset);
  add(roleset, slot);
  add(roleset, phrase);
  add(roleset, slot, frame);
  add(roleset, slot, word.pos);
  add(roleset, word.lemma);
  add(verb.lemma, phrase);
  add(verb.lemma, path, frame);
  add(sense.kin, phrase);
  add(sense.kin, slot, frame);
  add(slot, frame, sense.functions[0] != 0, sense.functions[1] != 0, sense.functions[2] != 0);
  add(slot, frame, word.pos, sense.functions[0], sense.functions[1]);
  for (unsigned role = 1; role <= 4; ++role) {
    add(phrase, sense.functions[role]);
  }
  add(phrase, sense.thetas[1], sense.thetas[2]);
  add(phrase, sense.thetas[3], sense.thetas[4]);
  add(path, word.lemma == sense.needs, marker != 0 && marker == sense.needs);
  add(path, tree[word.head].lemma, tree.child(word.head, kObj) != 0, is_subject);
  add(slot, tree[clause.particle].lemma, tree[clause.xcomp].pos, frame);
  // A noun that is also a verb may name an event, and verbs of one class are alike.
  const Entry entry = lexicon.find(word.lemma);
  const Hash kin = lexicon.senses[entry.senses > 0 ? entry.first_sense : 0].kin;
  add(verb.lemma, slot, entry.senses > 0, is_one_of<"a">(modifier));
  add(phrase, word.pos, kin);
  add(roleset, phrase, word.pos);
  add(marker, word.relation, is_before, clause.valency(), clause.is_passive);
  add(verb.lemma, slot, tree[clause.object].lemma);
  add(roleset, slot, tree.marker(tree.child(clause.head, kObl)), clause.object != 0);
  add(path, tree[clause.mark].lemma, verb.inflection, tree[tree[clause.head].head].inflection,
      clause.auxiliary != 0, is_subject);
  add(phrase, sense.functions[0], sense.functions[1], sense.functions[2], sense.functions[3],
      clause.object != 0 || clause.is_passive);
}

}  // namespace nearfield::semantics
