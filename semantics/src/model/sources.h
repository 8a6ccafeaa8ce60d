// VerbNet and PropBank as their XML files have them.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "grammar/lexicon.h"

namespace nearfield::semantics {

/// A Frame, with texts in place of its names.
struct SourceFrame {
  Frame shape{};
  std::string name{};
  std::string subject{};
  std::vector<std::string> objects{};
  std::string clause{};
  std::vector<std::string> obliques{};
};

struct VerbNet {
  /// Each class and subclass, with its own frames and then those that it inherits.
  std::map<std::string, std::vector<SourceFrame>> classes;
  std::map<std::string, std::vector<std::string>> members;  ///< A lemma's classes.
  std::set<std::string> thetas;
};

struct Roleset {
  std::string id{};
  std::set<std::string> lemmas{};                   ///< With "_" before a particle.
  std::array<std::string, kCoreRoles> functions{};  ///< Empty where it has no such role.
  /// For each VerbNet class, the theta roles in lower case.
  std::map<std::string, std::array<std::string, kCoreRoles>> links{};
  std::array<std::set<std::string>, kCoreRoles> thetas{};  ///< Of all its links, in any version.
};

/// These skip a malformed file with a warning. They throw kInvalidArgument if none is left.
[[nodiscard]] VerbNet read_verbnet(const std::filesystem::path& folder, Cancellation& cancellation);
[[nodiscard]] std::vector<Roleset> read_propbank(const std::filesystem::path& folder,
                                                 Cancellation& cancellation);

/// In lower case, and with "_" for "-" and spaces.
[[nodiscard]] std::string plain(std::string_view text);

}  // namespace nearfield::semantics
