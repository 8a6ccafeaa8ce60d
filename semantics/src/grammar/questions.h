// Wh-phrases, and whether a clause asks something or states a condition.
#pragma once

#include "grammar/clause.h"

namespace nearfield::semantics {

/// The wh-word of a phrase such as "who", "which book", "how many books" or "some of which".
NEARFIELD_PORTABLE_OUT_OF_LINE Id wh_word_in(const Tree& tree, Id head) {
  using enum Relation;
  if (tree[head].is_wh) {
    return head;
  }
  Id found = 0;
  tree.for_children(head, [&](Id child, const Token& token) {
    if (found == 0 && is_any(token.relation, kDet, kPossessor, kAdvmod, kAmod, kNmod)) {
      const bool is_adverb = token.relation == kAdvmod && !is_one_of<"how", "however">(token.lemma);
      found =
          token.is_wh && !is_adverb ? child : tree.find_child(child, [](Id, const Token& inner) {
            return inner.is_wh && is_any(inner.relation, kAdvmod, kDet, kPossessor);
          });
    }
  });
  return found;
}

/// The head of a wh-phrase that is a part of the clause and stands before the word `limit`. In a
/// relative clause "that" is one too.
NEARFIELD_PORTABLE_OUT_OF_LINE Id fronted_wh(const Tree& tree, const Clause& clause, Id limit,
                                             bool is_relative) {
  using enum Relation;
  if (clause.head < limit && clause.head != clause.verb && wh_word_in(tree, clause.head) != 0) {
    return clause.head;
  }
  return tree.find_child(clause.head, [&](Id child, const Token& token) {
    const bool is_phrase = is_any(token.relation, kNsubj, kObj, kIobj, kObl, kAdvmod, kXcomp) ||
                           (token.relation == kMark && token.is_wh);
    return child < limit && is_phrase && token.pos != Pos::kVerb &&
           (wh_word_in(tree, child) != 0 || (is_relative && is_one_of<"that">(token.lemma)));
  });
}

/// A phrase, and the clause that it is a part of.
struct Extraction {
  Id phrase;
  Clause source;
};

/// Finds a fronted wh-phrase of the clause, or of a complement at any depth. If there is none,
/// `source` is the deepest complement.
NEARFIELD_PORTABLE Extraction extracted_wh(const Tree& tree, const Clause& top, bool is_relative) {
  for (Clause clause = top;; clause = clause_at(tree, complement_of(clause))) {
    const Id phrase = fronted_wh(tree, clause, top.first_verb(), is_relative);
    if (phrase != 0 || complement_of(clause) <= clause.head) {
      return {phrase, clause};
    }
  }
}

/// Whether an auxiliary, or a lone "be" or "have", comes before the subject.
NEARFIELD_PORTABLE bool is_inverted(const Tree& tree, const Clause& clause) {
  const Id subject = clause.expletive != 0 ? clause.expletive : clause.subject;
  const Token first = tree[clause.first_verb()];
  return subject > clause.first_verb() &&
         (first.pos == Pos::kAux || is_one_of<"be", "have">(first.lemma));
}

NEARFIELD_PORTABLE bool has_question_mark(const Tree& tree, Id head) {
  return tree.find_child(head, [&](Id child, const Token& token) {
    return child > head && is_one_of<"?">(token.lemma);
  }) != 0;
}

NEARFIELD_PORTABLE bool is_condition(const Tree& tree, const Clause& clause) {
  if (tree[clause.head].relation != Relation::kAdvcl) {
    return false;
  }
  if (clause.mark == 0) {
    return is_inverted(tree, clause) &&
           is_one_of<"have", "be", "should">(tree[clause.first_verb()].lemma) &&
           fronted_wh(tree, clause, clause.first_verb(), false) == 0;
  }
  return is_one_of<"if", "unless">(tree[clause.mark].lemma);
}

/// Whether nothing but a conjunction, an interjection or a clause stands before the auxiliary.
NEARFIELD_PORTABLE bool starts_with_verb(const Tree& tree, const Clause& clause) {
  using enum Relation;
  return clause.head >= clause.first_verb() &&
         tree.find_child(clause.head, [&](Id child, const Token& token) {
           return child < clause.first_verb() &&
                  (is_one_of<"nor", "neither">(token.lemma) ||
                   !is_any(token.relation, kPunct, kCc, kDiscourse, kVocative, kAdvcl, kParataxis));
         }) == 0;
}

/// Whether the clause has a wh-word in situ, as in "you sold what?".
NEARFIELD_PORTABLE bool has_wh_in_place(const Tree& tree, const Clause& clause) {
  return tree.find_child(clause.head, [&](Id child, const Token& token) {
    return child > clause.verb && token.is_wh && tree.child(child, Relation::kRelative) == 0;
  }) != 0;
}

/// `wh` is what has been extracted to the clause's front, if anything.
NEARFIELD_PORTABLE_OUT_OF_LINE bool is_question(const Tree& tree, const Clause& clause, Id wh) {
  using enum Relation;
  const Id first = tree.first_conjunct(clause.head);
  const Relation place = tree[first].relation;
  const bool is_marked = has_question_mark(tree, first) || has_question_mark(tree, clause.head);
  const Id word = wh_word_in(tree, wh);
  const bool is_relative =
      tree.child(word, kRelative) != 0 ||
      (word == wh && is_one_of<"which">(tree[word].lemma) && !is_marked &&
       (place != kCcomp || wh < tree[first].head)) ||
      is_one_of<"whatever", "whoever", "whenever", "wherever", "however", "whichever">(
          tree[word].lemma);
  const bool asks = wh != 0 && !is_relative;
  if (is_any(place, kRoot, kParataxis)) {
    const bool is_imperative = tree[clause.first_verb()].inflection == Inflection::kBase;
    if (asks) {
      return is_marked || is_inverted(tree, clause) || (wh == clause.subject && place == kRoot);
    }
    return is_marked
               ? is_inverted(tree, clause) || has_wh_in_place(tree, clause)
               : is_inverted(tree, clause) && !is_imperative && starts_with_verb(tree, clause);
  }
  const Hash mark = tree[clause.mark].lemma;
  if (is_any(place, kCcomp, kCsubj)) {
    return asks || is_one_of<"if", "whether">(mark) ||
           (is_inverted(tree, clause) && starts_with_verb(tree, clause));
  }
  // As in "about what it costs" and "the question whether it pays".
  const bool follows_preposition = clause.mark != 0 && clause.mark < wh;
  return (is_any(place, kAcl, kAdvcl) && asks && follows_preposition) ||
         (is_any(place, kXcomp, kAcl) && is_one_of<"whether">(mark)) ||
         (place == kXcomp && asks && wh > tree[first].head);
}

/// Whether a question counts as the construction, which it does as a sentence or as a verb's
/// complement. Questions that are coordinated count once.
NEARFIELD_PORTABLE bool is_question_construction(const Tree& tree, const Clause& clause, Id wh) {
  const Relation place = tree[clause.head].relation;
  const bool is_signalled =
      wh != 0 ||
      (place == Relation::kRoot ? has_question_mark(tree, clause.head) : clause.mark != 0);
  return is_any(place, Relation::kRoot, Relation::kCcomp) && is_signalled &&
         is_question(tree, clause, wh);
}

}  // namespace nearfield::semantics
