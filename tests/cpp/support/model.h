// For model-based tests: a collection as a plain map, and random writes that are made to both.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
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

    friend bool operator==(const Entry&, const Entry&) = default;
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

enum class Write : std::uint8_t { kAdd, kUpsert, kUpdate, kUpdateWhere, kRemove };

/// A write of this kind. It leaves out the ids that the call would refuse.
[[nodiscard]] Step step_of(Write kind, const Model& before, const Strings& ids, Random& random);

/// `count` ids below `limit`, with repeats.
[[nodiscard]] Strings random_ids(std::size_t count, std::size_t limit, Random& random);

/// Any kind of write, with ids below `ids` and up to `batch` of them.
[[nodiscard]] Step random_step(const Model& before, std::size_t ids, std::size_t batch,
                               Random& random);

/// The options of a reader that follows the writers, and of a writer that admits no others.
[[nodiscard]] CollectionOptions following(const std::string& device);
[[nodiscard]] CollectionOptions exclusively(const std::string& device);

/// "0", "1", ... from `first` on.
[[nodiscard]] Strings numbered(std::size_t count, std::size_t first = 0);

}  // namespace nearfield::test
