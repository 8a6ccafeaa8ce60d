#pragma once

#include <random>
#include <string>

namespace nearfield::collection {

/// The name of an operator that only grouped searches use. It holds if a key has a value besides
/// those in its list. The name is drawn once in each process, so that no user's filter has it.
[[nodiscard]] inline const std::string& besides_operator() {
  static const std::string name = "$besides" + std::to_string(std::random_device()());
  return name;
}

}  // namespace nearfield::collection
