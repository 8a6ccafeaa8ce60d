#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nearfield/collection.h"

namespace nearfield::server {

/// One client's search of a Dense field for one vector.
struct NearestSearch {
  std::string field{};
  std::vector<float> vector{};
  std::size_t k = 10;
  std::string where = "{}";
  std::optional<std::size_t> ef{};
  bool exact = false;
  bool with_metadata = false;
  bool with_vectors = false;
};

/// Merges the searches of many clients into batches. Those that arrive while the device is busy
/// leave together, each with its own filter. A lone search never waits. Thread-safe.
class Batcher {
 public:
  /// Returns the search's hits, or throws its error. The work of building them is the caller's.
  using Outcome = std::function<Hits()>;
  using Done = std::function<void(Outcome)>;

  /// `collection` must outlive this object.
  explicit Batcher(const Collection& collection);
  /// Answers the searches that are still waiting.
  ~Batcher();

  /// Returns at once. `done` is called on another thread, and must neither block nor throw.
  void submit(NearestSearch search, Done done);

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace nearfield::server
