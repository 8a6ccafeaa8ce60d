// The parts of a clause.
#pragma once

#include "grammar/tree.h"

namespace nearfield::semantics {

/// Whether a word is analysed as a verb. Copulas are, and auxiliaries that stand alone.
NEARFIELD_PORTABLE bool is_predicate(const Token& token) {
  using enum Relation;
  return is_any(token.pos, Pos::kVerb, Pos::kAux) && token.inflection != Inflection::kModal &&
         !is_any(token.relation, kAux, kCase, kMark, kFixed, kFlat);
}

struct Clause {
  Id verb;
  Id head;  ///< The word its parts depend on: the verb, or a copula's predicate.
  Id subject;
  Id expletive;
  Id object;
  Id indirect_object;
  Id xcomp;
  Id ccomp;
  Id particle;
  Id mark;
  Id auxiliary;  ///< The first auxiliary, or the copula.
  Id stranded;   ///< A preposition without its object.
  bool is_passive;
  bool is_negated;

  /// The first word of its verb group.
  [[nodiscard]] NEARFIELD_PORTABLE Id first_verb() const {
    return auxiliary != 0 && auxiliary < verb ? auxiliary : verb;
  }
  /// The clause's complements, as bits. Releases of UD disagree on whether a lone object is `obj`
  /// or `iobj`, so either sets the same bit.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t valency() const {
    return (subject != 0 ? 1U : 0) | (object != 0 || indirect_object != 0 ? 2U : 0) |
           (object != 0 && indirect_object != 0 ? 4U : 0) | (xcomp != 0 ? 8U : 0) |
           (ccomp != 0 ? 16U : 0) | (expletive != 0 ? 32U : 0);
  }
};

/// A participle is passive unless it goes with "have". A bare conjunct shares its auxiliaries.
NEARFIELD_PORTABLE bool is_passive_participle(const Tree& tree, Id verb) {
  while (tree[verb].inflection == Inflection::kParticiple) {
    const Id auxiliary = tree.find_child(verb, [](Id, const Token& token) {
      return token.relation == Relation::kAux &&
             (token.is_passive || is_one_of<"have">(token.lemma));
    });
    if (auxiliary != 0) {
      return tree.find_child(verb, [](Id, const Token& token) { return token.is_passive; }) != 0;
    }
    const Id head = tree[verb].head;
    if (tree[verb].relation != Relation::kConj ||
        tree[head].inflection != Inflection::kParticiple) {
      return tree[verb].relation != Relation::kRoot || tree.child(verb, Relation::kObj) == 0;
    }
    verb = head;
  }
  return false;
}

NEARFIELD_PORTABLE_OUT_OF_LINE Clause clause_at(const Tree& tree, Id head) {
  using enum Relation;
  Clause clause{};
  clause.verb = clause.head = head;
  tree.for_children(head, [&](Id child, const Token& token) {
    const auto take_if = [&](bool fits, Id& part) { part = fits && part == 0 ? child : part; };
    clause.is_passive |= token.is_passive;
    clause.is_negated |= token.relation == kAdvmod && is_one_of<"not", "n't", "never">(token.lemma);
    const Relation relation = token.relation;
    if (is_any(relation, kNsubj, kCsubj) && (child < head || clause.subject == 0)) {
      clause.subject = child;
    }
    if (relation == kCop) {
      clause.verb = tree[head].pos == Pos::kVerb ? head : child;
    }
    take_if(relation == kExpl, clause.expletive);
    take_if(relation == kObj, clause.object);
    take_if(relation == kIobj, clause.indirect_object);
    take_if(relation == kXcomp, clause.xcomp);
    take_if(relation == kCcomp, clause.ccomp);
    take_if(relation == kParticle, clause.particle);
    take_if(relation == kMark, clause.mark);
    take_if(is_any(relation, kCop, kAux), clause.auxiliary);
    take_if(is_any(relation, kObl, kCase) && token.pos == Pos::kAdp && child > head,
            clause.stranded);
  });
  clause.is_passive =
      clause.verb == head && (clause.is_passive || is_passive_participle(tree, head));
  return clause;
}

NEARFIELD_PORTABLE Clause clause_of(const Tree& tree, Id verb) {
  const bool is_copula = tree[verb].relation == Relation::kCop && tree[verb].head != 0;
  Clause clause = clause_at(tree, is_copula ? tree[verb].head : verb);
  clause.verb = verb;
  clause.is_passive &= !is_copula;
  return clause;
}

/// The clause's subject, even if that is inherited from a clause further up, or is the noun that
/// the clause modifies.
NEARFIELD_PORTABLE Id understood_subject(const Tree& tree, Clause clause) {
  using enum Relation;
  while (clause.subject == 0 && clause.expletive == 0) {
    const Token token = tree[clause.head];
    if (is_any(token.relation, kAcl, kRelative, kAmod)) {
      return token.head;
    }
    if (token.head == 0 || !is_any(token.relation, kXcomp, kConj, kAdvcl, kParataxis)) {
      return 0;
    }
    clause = clause_at(tree, token.head);
    const Id object = clause.indirect_object != 0 ? clause.indirect_object : clause.object;
    if (token.relation == kXcomp && object != 0 && !is_one_of<"promise">(tree[clause.head].lemma)) {
      return object;
    }
  }
  return clause.subject;
}

/// The next clause down that a phrase can move out of.
NEARFIELD_PORTABLE Id complement_of(const Clause& clause) {
  return clause.xcomp != 0 ? clause.xcomp : clause.ccomp;
}

}  // namespace nearfield::semantics
