#pragma once

#include <cstdint>

#include "grammar/lexicon.h"
#include "grammar/movement.h"
#include "grammar/pattern.h"

namespace nearfield::semantics {

/// A verb that is to be analysed.
struct Predicate {
  std::uint32_t first_token;  ///< Of its sentence, in the batch.
  Id words;
  Id verb;
};

struct Role {
  Span phrase;
  std::uint8_t label;
  Theta theta;
};
inline constexpr unsigned kMostRoles = 12;

/// All that is found about a verb.
struct Finding {
  Pattern pattern;
  std::uint32_t sense;
  std::uint32_t reading;  ///< Of the sense's. It has the frame, if there is one.
  Name frame;
  Id particle;
  std::uint8_t role_count;
  std::uint8_t move_count : 7;
  std::uint8_t is_passive : 1;
  Role roles[kMostRoles];
  Move moves[kMostMoves];
};

}  // namespace nearfield::semantics
