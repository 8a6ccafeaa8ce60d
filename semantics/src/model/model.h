#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/lexicon.h"

namespace nearfield::semantics {

/// The role labels that a model predicts. Rarer ones are left out.
inline constexpr std::array<std::string_view, kLabels> kRoleNames{
    "",         "ARG0",     "ARG1",     "ARG2",     "ARG3",       "ARG4",       "ARG5",
    "ARGM-TMP", "ARGM-ADV", "ARGM-MOD", "ARGM-NEG", "ARGM-LOC",   "ARGM-MNR",   "ARGM-DIS",
    "ARGM-PRP", "ARGM-PRR", "ARGM-DIR", "ARGM-CAU", "ARGM-EXT",   "ARGM-PRD",   "ARGM-GOL",
    "ARGM-COM", "R-ARG0",   "R-ARG1",   "R-ARG2",   "R-ARGM-TMP", "R-ARGM-LOC", "R-ARGM-ADV",
    "C-ARG0",   "C-ARG1",   "C-ARG2",   "C-V"};

/// A role's position in kRoleNames; 0 if it is not there.
[[nodiscard]] unsigned label_of(std::string_view role);

struct Model {
  /// Throws kStorageError unless the file is a whole and valid model.
  [[nodiscard]] static Model load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;

  /// Makes a view of the tables. `place(bytes)` returns the address at which each is to be read.
  template <class Place>
  [[nodiscard]] Lexicon lexicon(Place place) const {
    const auto placed = [&]<class T>(const std::vector<T>& table) {
      return static_cast<const T*>(place(std::as_bytes(std::span(table))));
    };
    const auto mask = [](const auto& table) {
      return static_cast<std::uint32_t>(table.size() - 1);
    };
    return {placed(entries), placed(senses),        placed(readings),
            placed(frames),  placed(sense_weights), placed(role_weights),
            mask(entries),   mask(sense_weights),   mask(role_weights)};
  }
  [[nodiscard]] Lexicon lexicon() const {
    return lexicon([](std::span<const std::byte> bytes) -> const void* { return bytes.data(); });
  }

  std::vector<std::string> names;
  std::vector<Entry> entries;
  std::vector<Sense> senses;
  std::vector<Reading> readings;
  std::vector<Frame> frames;
  std::vector<std::int16_t> sense_weights;
  std::vector<RoleWeights> role_weights;
};

}  // namespace nearfield::semantics
