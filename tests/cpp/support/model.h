// For model-based tests: a collection as a plain map, and random writes that are made to both.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "nearfield/collection.h"
#include "support/vectors.h"

namespace nearfield::test {

/// The expected contents of a Euclidean collection. Its vectors are small whole numbers, which
/// every storage holds exactly.
struct Model {
  static constexpr std::size_t kDim = 5;

  struct Entry {
    std::vector<float> vector;
    std::size_t group;  ///< Its metadata is {"group": group}.
  };

  std::map<std::string, Entry> records{};

  /// Whether `size`, `get`, `count`, `records` and exact and walked searches all agree with it.
  [[nodiscard]] ::testing::AssertionResult matches(const Collection& collection) const;
};

/// One write, and the model after it.
struct Step {
  std::function<void(Collection&)> write;
  Model after;
};

/// Any kind of write, with ids below `ids` and up to `batch` of them.
[[nodiscard]] Step random_step(const Model& before, std::size_t ids, std::size_t batch,
                               Random& random);

/// "0", "1", ... from `first` on.
[[nodiscard]] Strings numbered(std::size_t count, std::size_t first = 0);

}  // namespace nearfield::test
