// What a model knows, as plain arrays. Their layout is that of the model file.
#pragma once

#include <cstdint>

#include "grammar/tree.h"

namespace nearfield::semantics {

/// An index into the model's names. 0 is the empty name, and theta roles come next.
using Name = std::uint32_t;
using Theta = std::uint8_t;

/// Labels are positions in kRoleNames: none, and then ARG0 to ARG5, the *core* roles.
inline constexpr unsigned kLabels = 32;
inline constexpr unsigned kCoreRoles = 6;
NEARFIELD_PORTABLE bool is_core(unsigned label) { return label - 1 < kCoreRoles; }

/// A slot of the hash table of verbs. An empty one has the lemma 0.
struct Entry {
  Hash lemma;
  std::uint32_t first_sense;
  std::uint32_t senses;  ///< At most kMostSenses.
};
inline constexpr unsigned kMostSenses = 256;

/// A roleset that a lemma may have. Sense 0 stands for an unknown verb.
struct Sense {
  Name roleset;
  Hash key;    ///< The hash of the roleset's name.
  Hash needs;  ///< A word that must go with the verb, as "up" for give_up; or 0.
  Hash kin;    ///< The hash of its first VerbNet class, without subclasses; or 0.
  std::uint32_t first_reading;
  std::uint32_t readings;
  std::uint8_t functions[kCoreRoles];  ///< A hash of each role's function tag; 0 for no role.
  Theta thetas[kCoreRoles];            ///< Each role's theta role, if all its links agree; else 0.
};

/// A sense as a member of one VerbNet class.
struct Reading {
  Name name;
  std::uint32_t first_frame;
  std::uint16_t frames;
  Theta thetas[kCoreRoles];
};

struct Frame {
  static constexpr unsigned kObliques = 2;

  /// For each prepositional phrase, a bit for each preposition that it takes; else 0.
  std::uint64_t prepositions[kObliques];
  Name name;
  std::uint8_t objects;
  std::uint8_t has_clause;
  std::uint8_t has_adjective;
  std::uint8_t has_other;  ///< An adverb, or a fixed word.
  Theta subject;
  Theta first_object;
  Theta last_object;
  Theta clause;
  Theta obliques[kObliques];
  std::uint8_t zeros[2];
};

NEARFIELD_PORTABLE std::uint64_t preposition_bit(Hash lemma) {
  return std::uint64_t{1} << (lemma >> 8) % 64;
}

struct alignas(16) RoleWeights {
  std::int8_t of[kLabels];
};

struct Lexicon {
  const Entry* entries;
  const Sense* senses;
  const Reading* readings;
  const Frame* frames;
  const std::int16_t* sense_weights;
  const RoleWeights* role_weights;
  /// One less than the sizes of these tables, which are powers of two.
  std::uint32_t entry_mask;
  std::uint32_t sense_mask;
  std::uint32_t role_mask;

  /// Looks up a lemma by linear probing. An unknown one gets an entry with no senses. The table is
  /// never full.
  [[nodiscard]] NEARFIELD_PORTABLE Entry find(Hash lemma) const {
    std::uint32_t slot = lemma & entry_mask;
    while (entries[slot].lemma != lemma && entries[slot].lemma != 0) {
      slot = (slot + 1) & entry_mask;
    }
    return entries[slot];
  }
};

}  // namespace nearfield::semantics
