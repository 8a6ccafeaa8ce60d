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
  std::set<std::string> lemmas{};  ///< With "_" before a particle.
  /// Each role's function tag; empty where there is no such role.
  std::array<std::string, kCoreRoles> functions{};
  /// For each VerbNet class, the theta roles in lower case.
  std::map<std::string, std::array<std::string, kCoreRoles>> links{};
  /// Each role's theta roles, over all its links in any version of VerbNet.
  std::array<std::set<std::string>, kCoreRoles> thetas{};
};

/// These skip a malformed file with a warning. They throw kInvalidArgument if no file is left.
[[nodiscard]] VerbNet read_verbnet(const std::filesystem::path& folder, Cancellation& cancellation);
[[nodiscard]] std::vector<Roleset> read_propbank(const std::filesystem::path& folder,
                                                 Cancellation& cancellation);

/// Returns the text in lower case, with "_" for "-" and spaces.
[[nodiscard]] std::string plain(std::string_view text);

}  // namespace nearfield::semantics
