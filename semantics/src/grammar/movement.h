// Finds phrases that stand away from where they are understood.
#pragma once

#include "grammar/questions.h"

namespace nearfield::semantics {

enum class MoveKind : std::uint8_t {
  kPassive,
  kWhQuestion,
  kRelativeClause,
  kTopicalisation,
  kRaising
};
inline constexpr unsigned kMostMoves = 4;

struct Gap {
  Id head;
  Id after;
  Relation relation;
};

struct Move {
  Span phrase;
  Gap gap;
  MoveKind kind;
};

/// Where a phrase with this relation would stand in the clause.
NEARFIELD_PORTABLE_OUT_OF_LINE Gap gap_in(const Tree& tree, const Clause& clause, Relation relation,
                                          Id phrase) {
  using enum Relation;
  if (relation == kNsubj) {
    const bool has_to = is_one_of<"to">(tree[clause.mark].lemma);
    return {clause.head, static_cast<Id>((has_to ? clause.mark : clause.first_verb()) - 1), kNsubj};
  }
  const Id preposition = tree.child(phrase, kCase);
  Id after = clause.verb;
  const auto pass = [&](Id part) {
    const Id last = part > clause.verb ? span_of(tree, part, clause.verb).last : 0;
    after = last > after ? last : after;
  };
  pass(clause.subject);
  pass(relation != kIobj ? clause.indirect_object : 0);
  if (relation == kObl && (preposition > clause.verb || clause.stranded != 0)) {
    after = preposition > clause.verb ? preposition : clause.stranded;
  } else if (!is_any(relation, kObj, kIobj)) {
    pass(clause.object);
    pass(clause.particle);
    pass(clause.head != clause.verb ? clause.head : 0);
  }
  return {clause.head, after, relation};
}

/// The gap that a part of the clause has left.
NEARFIELD_PORTABLE Gap gap_of(const Tree& tree, const Clause& clause, Id phrase) {
  if (phrase == clause.head) {
    const bool is_stranded = tree.child(phrase, Relation::kCase) > clause.verb;
    return {clause.verb,
            gap_in(tree, clause, is_stranded ? Relation::kObl : Relation::kXcomp, phrase).after,
            Relation::kXcomp};
  }
  const Relation relation = tree[phrase].relation;
  return gap_in(tree, clause, relation == Relation::kMark ? Relation::kAdvmod : relation, phrase);
}

/// The gap of a relative clause without a pronoun: the first place where something is missing.
NEARFIELD_PORTABLE Gap silent_gap(const Tree& tree, const Clause& top, Id antecedent) {
  using enum Relation;
  Clause clause = top;
  for (;; clause = clause_at(tree, complement_of(clause))) {
    if (clause.stranded != 0) {
      return gap_in(tree, clause, kObl, 0);
    }
    const Inflection inflection = tree[clause.first_verb()].inflection;
    if (clause.subject == 0 && clause.expletive == 0 &&
        is_any(inflection, Inflection::kFinite, Inflection::kModal)) {
      return gap_in(tree, clause, kNsubj, 0);
    }
    const Token next = tree[complement_of(clause)];
    if (complement_of(clause) <= clause.head ||
        (next.pos != Pos::kVerb && next.relation == kXcomp)) {
      break;
    }
  }
  const Hash noun = tree[antecedent].lemma;
  if (is_one_of<"where", "when", "why", "how", "wherever", "whenever">(noun)) {
    return gap_in(tree, top, kAdvmod, 0);
  }
  const bool is_circumstance =
      is_one_of<"time", "day", "year", "week", "night", "moment", "minute", "way", "reason">(
          noun) &&
      !is_one_of<"have", "spend", "take", "need", "give">(tree[clause.verb].lemma);
  if (is_circumstance || clause.object != 0 || clause.head != clause.verb ||
      (clause.is_passive && clause.indirect_object == 0 &&
       !is_one_of<"give", "offer", "tell", "send", "show">(tree[clause.verb].lemma))) {
    return gap_in(tree, top, kObl, 0);
  }
  return gap_in(tree, clause, is_one_of<"be">(tree[clause.verb].lemma) ? kXcomp : kObj, 0);
}

/// Whether a predicate gives its subject no role, so that the subject belongs to its complement.
NEARFIELD_PORTABLE bool raises_subject(const Tree& tree, const Clause& clause) {
  const Hash lemma = tree[clause.head].lemma;
  if (clause.head != clause.verb) {
    return is_one_of<"likely", "unlikely", "certain", "sure", "bound", "apt", "liable", "about",
                     "due">(lemma);
  }
  if (is_one_of<"turn">(lemma)) {
    return is_one_of<"out">(tree[clause.particle].lemma);
  }
  return !clause.is_passive &&
         is_one_of<"seem", "appear", "tend", "happen", "prove", "begin", "start", "continue",
                   "cease", "commence", "keep", "chance">(lemma);
}

/// Whether a verb gives its object no role, so that the object belongs to its complement. In the
/// passive, that object is the subject.
NEARFIELD_PORTABLE bool raises_object(Hash lemma) {
  return is_one_of<"believe", "expect", "consider", "assume", "suppose", "presume", "know", "think",
                   "say", "report", "allege", "rumor", "rumour", "find", "show", "prove", "declare",
                   "estimate", "understand", "judge", "deem", "imagine", "claim", "reckon",
                   "suspect", "repute", "reveal", "project">(lemma);
}

class MoveFinder {
 public:
  NEARFIELD_PORTABLE MoveFinder(const Tree& tree, const Clause& clause, Move* moves)
      : tree_(tree), clause_(clause), moves_(moves) {}

  /// Writes up to kMostMoves moves, and returns how many. `subject` is from understood_subject.
  NEARFIELD_PORTABLE unsigned find(Id subject) {
    find_passive(subject);
    find_relative_clause();
    if (!find_wh_question()) {
      find_topic();
    }
    find_raising(subject);
    return count_;
  }

 private:
  NEARFIELD_PORTABLE void add(MoveKind kind, Id phrase, Gap gap) {
    Move& move = moves_[count_++];  // Field by field, to leave the padding bytes untouched.
    move.phrase = span_of(tree_, phrase, clause_.verb);
    move.gap.head = gap.head;
    move.gap.after = gap.after;
    move.gap.relation = gap.relation;
    move.kind = kind;
  }

  NEARFIELD_PORTABLE void find_passive(Id subject) {
    using enum Relation;
    const bool is_modifier =
        clause_.auxiliary == 0 &&
        is_any(tree_[tree_.first_conjunct(clause_.head)].relation, kAcl, kAmod, kCompound);
    if (!clause_.is_passive || subject == 0 || is_modifier || subject > clause_.verb) {
      return;
    }
    const Relation relation = clause_.stranded != 0 && tree_[clause_.head].relation != kRelative
                                  ? kObl
                                  : (clause_.object != 0 ? kIobj : kObj);
    add(MoveKind::kPassive, subject, gap_in(tree_, clause_, relation, 0));
  }

  NEARFIELD_PORTABLE void find_relative_clause() {
    const Token token = tree_[clause_.head];
    if (token.relation != Relation::kRelative || token.head == 0) {
      return;
    }
    const auto [phrase, source] = extracted_wh(tree_, clause_, true);
    const Id pronoun = wh_word_in(tree_, phrase);
    Gap gap = phrase != 0 ? gap_of(tree_, source, phrase) : silent_gap(tree_, clause_, token.head);
    if (pronoun != 0 && pronoun != phrase) {  // As in "whose book" and "some of which".
      gap = {tree_[pronoun].head, static_cast<Id>(pronoun - 1), Relation::kNmod};
    }
    add(MoveKind::kRelativeClause, token.head, gap);
  }

  /// Returns whether the clause has a fronted wh-phrase at all.
  NEARFIELD_PORTABLE bool find_wh_question() {
    const Id phrase = fronted_wh(tree_, clause_, clause_.first_verb(), false);
    if (phrase == 0) {
      return false;
    }
    Clause top = clause_;
    while (is_any(tree_[top.head].relation, Relation::kXcomp, Relation::kCcomp) &&
           tree_[top.head].head > phrase && tree_[top.head].head < top.head) {
      top = clause_at(tree_, tree_[top.head].head);
    }
    if (is_question(tree_, top, phrase)) {
      add(MoveKind::kWhQuestion, phrase, gap_of(tree_, clause_, phrase));
    }
    return true;
  }

  NEARFIELD_PORTABLE void find_topic() {
    using enum Relation;
    const Id subject = clause_.subject != 0 ? clause_.subject : understood_subject(tree_, clause_);
    Id phrase = tree_.find_child(clause_.head, [&](Id child, const Token& token) {
      const bool is_complement =
          is_any(token.relation, kObj, kIobj) ||
          (token.relation == kXcomp && token.pos != Pos::kVerb) ||
          (token.relation == kObl && tree_.child(child, kCase) > clause_.verb);
      return is_complement && child < subject && child < clause_.verb &&
             !(is_one_of<"that">(token.lemma) && is_in_relative_clause());
    });
    if (clause_.head < subject && subject < clause_.verb) {
      phrase = clause_.head;
    }
    if (phrase != 0) {
      add(MoveKind::kTopicalisation, phrase, gap_of(tree_, clause_, phrase));
    }
  }

  [[nodiscard]] NEARFIELD_PORTABLE bool is_in_relative_clause() const {
    Id head = clause_.head;
    while (is_any(tree_[head].relation, Relation::kXcomp, Relation::kCcomp, Relation::kConj)) {
      head = tree_[head].head;
    }
    return tree_[head].relation == Relation::kRelative;
  }

  NEARFIELD_PORTABLE void find_raising(Id subject) {
    if (clause_.xcomp == 0) {
      return;
    }
    const Clause complement = clause_at(tree_, clause_.xcomp);
    const bool has_to = is_one_of<"to">(tree_[complement.mark].lemma);
    if (!has_to && tree_[complement.first_verb()].inflection != Inflection::kGerund) {
      return;
    }
    const Id object = clause_.object != 0 ? clause_.object : clause_.indirect_object;
    subject = clause_.expletive != 0 ? clause_.expletive : subject;
    Id phrase = object == 0 && raises_subject(tree_, clause_) ? subject : 0;
    if (has_to && raises_object(tree_[clause_.head].lemma) && (clause_.is_passive || object != 0)) {
      phrase = clause_.is_passive ? subject : object;
    }
    if (phrase != 0) {
      add(MoveKind::kRaising, phrase, gap_in(tree_, complement, Relation::kNsubj, 0));
    }
  }

  const Tree& tree_;
  const Clause& clause_;
  Move* moves_;
  unsigned count_ = 0;
};

}  // namespace nearfield::semantics
