// The names that all output formats share.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "findings.h"

namespace nearfield::semantics {

inline constexpr std::array<std::string_view, 2> kVoiceNames{"active", "passive"};
inline constexpr std::array<std::string_view, 5> kMoveNames{
    "passive", "wh_question", "relative_clause", "topicalisation", "raising"};

[[nodiscard]] std::string lemma_of(const detail::Findings& findings, std::size_t sentence, Id verb,
                                   const Finding& finding);

/// The words of a phrase, with spaces between them.
template <class Words>
void append_text(std::string& text, const Span& span, const Words& words) {
  for (std::size_t word = span.first; word <= span.last; ++word) {
    text.append(word > span.first ? " " : "").append(words[word - 1]);
  }
}

/// Calls `visit(name)` for each of a verb's classes, starting with the one that has its frame.
template <class Visit>
void for_classes(const Model& model, const Finding& finding, Visit visit) {
  const Sense& sense = model.senses[finding.sense];
  for (std::uint32_t index = 0; index < sense.readings; ++index) {
    visit(model.readings[sense.first_reading + (finding.reading + index) % sense.readings].name);
  }
}

}  // namespace nearfield::semantics
