// A clause's *pattern*: the traits that it has, as bits. Weighted, they make its vector.
#pragma once

#include "grammar/questions.h"

namespace nearfield::semantics {

using Pattern = std::uint64_t;

enum class Trait : std::uint8_t {
  // Traits of the arguments. A passive subject counts as the object that it is understood as.
  kSubject,
  kObject,
  kRecipient,
  kMovedObject,
  kResult,
  kWay,
  kExistence,
  kPath,
  kOblique,
  kPredicative,
  kInfinitive,
  kFiniteComplement,
  kParticle,
  kDummy,
  kPassive,
  kReflexive,
  // Traits of the clause as a whole.
  kQuestion,
  kCondition,
  kRelative,
  kWh,
  kInverted,
  kNegated,
  kModal,
  kImperative,
  kSubordinate,
  // The rest are for its prepositions and its particle. The rarer ones share traits.
  kFirstMarker
};
inline constexpr unsigned kTraits = 64;

template <class... Traits>
NEARFIELD_PORTABLE constexpr Pattern pattern_with(Traits... traits) {
  return ((Pattern{1} << static_cast<unsigned>(traits)) | ...);
}
inline constexpr Pattern kClauseTraits =
    pattern_with(Trait::kFirstMarker) - pattern_with(Trait::kQuestion);

NEARFIELD_PORTABLE bool is_direction(Hash word) {
  return is_one_of<"into", "onto", "off", "out", "across", "through", "toward", "towards", "down",
                   "up", "past", "along", "away", "aside", "over", "around", "back", "home",
                   "forward", "upstairs", "downstairs", "outside", "inside">(word);
}

/// Verbs with which any place is where their object goes.
NEARFIELD_PORTABLE bool moves_its_object(Hash verb) {
  return is_one_of<"put", "place", "lay", "throw", "toss", "hurl", "fling", "kick", "push", "pull",
                   "drag", "shove", "slide", "roll", "move", "carry", "bring", "take", "send",
                   "ship", "drive", "lead", "pour", "drop", "lift", "raise", "lower", "load",
                   "stuff", "insert", "haul", "transfer", "knock", "sweep", "blow", "chase", "hit">(
      verb);
}

/// Verbs whose path is that of a change, of a gaze or of time, or is the subject's own.
NEARFIELD_PORTABLE bool has_other_path(Hash verb) {
  return is_one_of<"turn", "change", "convert", "transform", "translate", "divide", "split",
                   "break", "cut", "make", "see", "watch", "hear", "notice", "find", "read", "have",
                   "know", "keep", "leave", "meet", "spend", "use", "do", "learn", "discuss",
                   "visit", "buy", "eat", "prefer", "choose", "build", "follow", "want", "need",
                   "like">(verb);
}

/// Verbs after which an adjective is a judgement or a lasting state, and not a result.
NEARFIELD_PORTABLE bool takes_predicative(Hash verb) {
  return is_one_of<"consider", "find", "think", "believe", "deem", "judge", "call", "declare",
                   "prove", "presume", "keep", "leave", "hold", "want", "like", "prefer", "need",
                   "have", "see", "imagine", "rate", "report", "pronounce", "be", "seem", "appear",
                   "look", "sound", "feel", "taste", "smell", "remain", "stay", "become", "get",
                   "go", "come", "grow", "turn", "fall", "act", "stand", "sit", "lie", "end",
                   "arrive">(verb);
}

class PatternFinder {
 public:
  NEARFIELD_PORTABLE PatternFinder(const Tree& tree, const Clause& clause)
      : tree_(tree), clause_(clause), verb_(tree[clause.verb].lemma) {}

  NEARFIELD_PORTABLE Pattern find() {
    add_obliques();
    add_complements();
    add_clause_type();
    return pattern_;
  }

 private:
  NEARFIELD_PORTABLE void set(Trait trait, bool holds) {
    pattern_ |= holds ? pattern_with(trait) : 0;
  }
  [[nodiscard]] NEARFIELD_PORTABLE bool has(Trait trait) const {
    return (pattern_ & pattern_with(trait)) != 0;
  }

  NEARFIELD_PORTABLE void add_marker(Hash lemma) {
    constexpr auto kFirst = static_cast<unsigned>(Trait::kFirstMarker);
    constexpr unsigned kCommon = 30;
    const unsigned position =
        position_among<"to", "in", "on", "for", "with", "at", "from", "by", "of", "as", "about",
                       "into", "up", "out", "off", "down", "over", "through", "after", "before",
                       "against", "under", "between", "around", "back", "away", "like", "without",
                       "during", "across">(lemma);
    pattern_ |= Pattern{1} << (kFirst + position +
                               (position < kCommon ? 0 : lemma % (kTraits - kFirst - kCommon)));
  }

  NEARFIELD_PORTABLE void add_obliques() {
    using enum Relation;
    tree_.for_children(clause_.head, [&](Id child, const Token& token) {
      const Hash marker = token.relation == kObl ? tree_.marker(child)
                                                 : (token.relation == kParticle ? token.lemma : 0);
      if (marker != 0 && !(clause_.is_passive && is_one_of<"by">(marker))) {
        set(token.relation == kObl ? Trait::kOblique : Trait::kParticle, true);
        add_marker(marker);
      }
      if (child < clause_.verb) {
        return;
      }
      const bool is_time = is_one_of<"time", "year", "month", "week", "weekend", "day", "night",
                                     "hour", "morning", "evening", "noon">(token.lemma);
      const bool is_place =
          is_one_of<"to", "from", "on", "in", "under", "behind", "beside", "against">(marker);
      if (token.relation == kObl && !is_time) {
        set(Trait::kPath, is_direction(marker) || (is_place && moves_its_object(verb_)));
        has_goal_ |= is_one_of<"to", "in">(marker);
      } else if (is_any(token.relation, kAdvmod, kParticle) && is_direction(token.lemma)) {
        // A particle is as likely to be an idiom.
        set(Trait::kPath,
            token.relation == kAdvmod || (moves_its_object(verb_) && child > clause_.object &&
                                          !is_one_of<"take", "put", "bring", "carry">(verb_)));
        has_goal_ = true;
      }
    });
  }

  NEARFIELD_PORTABLE void add_complements() {
    using enum Trait;
    const unsigned objects = (clause_.object != 0 ? 1 : 0) +
                             (clause_.indirect_object != 0 ? 1 : 0) + (clause_.is_passive ? 1 : 0);
    const Token object = tree_[clause_.object];
    const Token xcomp = tree_[clause_.xcomp];
    const bool is_verbal =
        xcomp.pos == Pos::kVerb || tree_.child(clause_.xcomp, Relation::kCop) != 0;
    const bool is_own_way =
        is_one_of<"way">(object.lemma) &&
        tree_[tree_.child(clause_.object, Relation::kPossessor)].pos == Pos::kPron &&
        !is_one_of<"lose", "know", "have", "get", "change", "block", "mend", "see", "like">(verb_);
    // Parsers often attach the path to "way".
    const Hash marker = tree_.marker(tree_.child(clause_.object, Relation::kNmod));
    const bool has_path =
        has(kPath) || has_goal_ || is_direction(marker) || is_one_of<"to">(marker);
    const bool is_there = is_one_of<"there">(tree_[clause_.expletive].lemma);

    set(kSubject, true);
    set(kObject, objects > 0);
    set(kRecipient, objects > 1);
    set(kWay, is_own_way && has_path);
    set(kMovedObject, objects == 1 && has(kPath) && !is_one_of<"way">(object.lemma) &&
                          !has_other_path(verb_) && clause_.xcomp == 0);
    set(kResult,
        xcomp.pos == Pos::kAdj && !is_verbal &&
            (!takes_predicative(verb_) || (objects > 0 && is_one_of<"turn", "get">(verb_))) &&
            tree_.marker(clause_.xcomp) == 0 && !is_one_of<"sure", "certain">(xcomp.lemma));
    set(kExistence, (is_there && (clause_.xcomp == 0 || clause_.subject != 0)) ||
                        is_one_of<"exist">(verb_) || is_raised_there());
    set(kDummy, clause_.expletive != 0 && !is_there);
    set(kPredicative, clause_.head != clause_.verb || (clause_.xcomp != 0 && !is_verbal));
    set(kInfinitive, is_verbal);
    set(kFiniteComplement, clause_.ccomp != 0);
    set(kPassive, clause_.is_passive);
    set(kReflexive,
        is_one_of<"myself", "yourself", "himself", "herself", "itself", "ourselves", "themselves">(
            object.lemma));
  }

  /// Whether the clause is an existential whose "there" is raised, as the "be" of "there seems to
  /// be".
  [[nodiscard]] NEARFIELD_PORTABLE bool is_raised_there() const {
    const Token token = tree_[clause_.head];
    return is_one_of<"be">(token.lemma) && token.relation == Relation::kXcomp &&
           is_one_of<"there">(tree_[tree_.child(token.head, Relation::kExpl)].lemma);
  }

  NEARFIELD_PORTABLE void add_clause_type() {
    using enum Trait;
    const Token head = tree_[clause_.head];
    const Token first = tree_[clause_.first_verb()];
    // A phrase that has moved on to a higher clause makes that one the question.
    const Id wh = extracted_wh(tree_, clause_, false).phrase;
    const bool has_left = is_any(head.relation, Relation::kXcomp, Relation::kCcomp) &&
                          wh < head.head && head.head < clause_.head;
    set(kCondition, is_condition(tree_, clause_));
    set(kQuestion, is_question_construction(tree_, clause_, has_left ? 0 : wh));
    set(kRelative, head.relation == Relation::kRelative);
    set(kWh, wh != 0 && !has_left);
    set(kInverted, is_inverted(tree_, clause_));
    set(kNegated, clause_.is_negated);
    set(kModal, first.inflection == Inflection::kModal);
    set(kImperative, head.relation == Relation::kRoot && clause_.subject == 0 &&
                         first.inflection == Inflection::kBase);
    set(kSubordinate, clause_.mark != 0);
  }

  const Tree& tree_;
  const Clause& clause_;
  Hash verb_;
  Pattern pattern_ = 0;
  bool has_goal_ = false;
};

}  // namespace nearfield::semantics
