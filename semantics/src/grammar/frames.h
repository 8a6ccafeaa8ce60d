// Matches a clause with VerbNet's frames, and so gives its arguments their theta roles.
#pragma once

#include "grammar/finding.h"

namespace nearfield::semantics {

/// The place that an argument would have in a frame. Frames are in the active voice, with no
/// movement.
enum class Slot : std::uint8_t {
  kNone,
  kSubject,
  kFirstObject,
  kLastObject,
  kOblique,
  kClause,
  kAdjective
};

class FrameMatcher {
 public:
  /// `finding` must have its sense and roles already. `subject` is from understood_subject.
  NEARFIELD_PORTABLE FrameMatcher(const Tree& tree, const Clause& clause, Id subject,
                                  Finding& finding)
      : tree_(tree), clause_(clause), subject_(subject), finding_(finding) {
    for (unsigned index = 0; index < finding.role_count; ++index) {
      const Role& role = finding.roles[index];
      const Slot slot = slots_[index] = slot_of(role);
      objects_ += is_any(slot, Slot::kFirstObject, Slot::kLastObject) ? 1 : 0;
      has_clause_ |= slot == Slot::kClause;
      has_adjective_ |= slot == Slot::kAdjective;
      if (slot == Slot::kOblique) {
        (is_core(role.label) ? core_ : optional_) |= preposition_bit(tree.marker(role.phrase.head));
      }
    }
  }

  NEARFIELD_PORTABLE void match(const Lexicon& lexicon) {
    const Sense& sense = lexicon.senses[finding_.sense];
    const Frame* best = nullptr;
    int best_fit = 0;
    for (std::uint32_t index = 0; index < sense.readings; ++index) {
      const Reading& reading = lexicon.readings[sense.first_reading + index];
      for (std::uint32_t offset = 0; offset < reading.frames; ++offset) {
        const Frame& frame = lexicon.frames[reading.first_frame + offset];
        const int shape = fit_of(frame);
        if (const int fit = shape > 0 ? shape + agreement(frame, reading) : 0; fit > best_fit) {
          best = &frame;
          best_fit = fit;
          finding_.reading = index;
        }
      }
    }
    finding_.frame = best != nullptr ? best->name : 0;
    for (unsigned index = 0; index < finding_.role_count; ++index) {
      Role& role = finding_.roles[index];
      if (is_core(role.label)) {
        role.theta = sense.thetas[role.label - 1];
        if (role.theta == 0 && sense.readings > 0) {
          role.theta =
              lexicon.readings[sense.first_reading + finding_.reading].thetas[role.label - 1];
        }
        role.theta =
            role.theta == 0 && best != nullptr ? theta_in(*best, slots_[index], role) : role.theta;
      }
    }
  }

 private:
  [[nodiscard]] NEARFIELD_PORTABLE Slot slot_of(const Role& role) const {
    using enum Relation;
    const Id word = role.phrase.head;
    const Token token = tree_[word];
    const bool is_part = token.head == clause_.head;
    const Hash marker = is_part && token.relation == kObl ? tree_.marker(word) : 0;
    if (marker != 0 && !(clause_.is_passive && is_one_of<"by">(marker))) {
      return Slot::kOblique;
    }
    if (!is_core(role.label)) {
      return Slot::kNone;
    }
    if (marker != 0) {
      return Slot::kSubject;
    }
    // A relative pronoun has passed its role on to the noun.
    if (word == subject_ || (!is_part && word != clause_.head &&
                             (tree_[subject_].is_wh || is_one_of<"that">(tree_[subject_].lemma)))) {
      return !clause_.is_passive ? Slot::kSubject
                                 : (clause_.object != 0 ? Slot::kFirstObject : Slot::kLastObject);
    }
    if (is_part && is_any(token.relation, kCcomp, kXcomp, kAdvcl)) {
      const bool is_small = token.relation == kXcomp && clause_at(tree_, word).verb == word &&
                            token.pos != Pos::kVerb;
      return is_small ? (token.pos == Pos::kAdj ? Slot::kAdjective : Slot::kLastObject)
                      : Slot::kClause;
    }
    if (token.pos == Pos::kAdv) {
      return Slot::kNone;
    }
    return token.relation == kIobj ? Slot::kFirstObject : Slot::kLastObject;
  }

  /// How well a frame fits: above 0 if it has the clause's objects and complement, and needs no
  /// preposition that the clause lacks.
  [[nodiscard]] NEARFIELD_PORTABLE int fit_of(const Frame& frame) const {
    if (frame.objects != objects_ || (frame.has_clause != 0) != has_clause_ ||
        (frame.has_adjective != 0) != has_adjective_) {
      return 0;
    }
    int fit = frame.has_other != 0 ? 1 : 8;
    for (const std::uint64_t prepositions : frame.prepositions) {
      if (prepositions != 0 && (prepositions & (core_ | optional_)) == 0) {
        return 0;
      }
      // A frame that names the preposition beats one that takes any.
      fit += (prepositions & core_) != 0
                 ? (~prepositions != 0 ? 4 : 2)
                 : ((prepositions & optional_) != 0 && ~prepositions != 0 ? 1 : 0);
    }
    return fit;
  }

  /// Counts the core roles to which the frame gives the theta role that PropBank links them to.
  [[nodiscard]] NEARFIELD_PORTABLE int agreement(const Frame& frame, const Reading& reading) const {
    int count = 0;
    for (unsigned index = 0; index < finding_.role_count; ++index) {
      const Role& role = finding_.roles[index];
      const Theta linked = is_core(role.label) ? reading.thetas[role.label - 1] : 0;
      count += linked != 0 && linked == theta_in(frame, slots_[index], role) ? 1 : 0;
    }
    return count;
  }

  [[nodiscard]] NEARFIELD_PORTABLE Theta theta_in(const Frame& frame, Slot slot,
                                                  const Role& role) const {
    switch (slot) {
      case Slot::kSubject:
        return frame.subject;
      case Slot::kFirstObject:
        return frame.first_object;
      case Slot::kLastObject:
        return frame.last_object;
      case Slot::kClause:
      case Slot::kAdjective:
        return frame.clause;
      case Slot::kOblique:
        for (unsigned index = 0; index < Frame::kObliques; ++index) {
          if ((frame.prepositions[index] & preposition_bit(tree_.marker(role.phrase.head))) != 0) {
            return frame.obliques[index];
          }
        }
        return 0;
      default:
        return 0;
    }
  }

  const Tree& tree_;
  const Clause& clause_;
  Id subject_;
  Finding& finding_;
  Slot slots_[kMostRoles] = {};
  unsigned objects_ = 0;
  bool has_clause_ = false;
  bool has_adjective_ = false;
  std::uint64_t core_ = 0;  ///< Preposition bits: of the core roles, and of the others.
  std::uint64_t optional_ = 0;
};

}  // namespace nearfield::semantics
