#pragma once

#include <cstdint>

#include "grammar/lexicon.h"
#include "grammar/movement.h"
#include "grammar/pattern.h"

namespace nearfield::semantics {

/// A verb that is to be analysed.
struct Predicate {
  std::uint32_t first_token;  ///< The position in the batch of its sentence's first token.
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
  std::uint32_t reading;  ///< Which of the sense's readings has `frame`.
  Name frame;
  Id particle;
  std::uint8_t role_count;
  std::uint8_t move_count : 7;
  std::uint8_t is_passive : 1;
  Role roles[kMostRoles];
  Move moves[kMostMoves];
};

}  // namespace nearfield::semantics
