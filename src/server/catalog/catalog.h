#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nearfield/collection.h"
#include "server/catalog/batcher.h"

namespace nearfield::server {

/// An open collection of the folder.
struct Served {
  Served(std::string its_name, Collection opened)
      : name(std::move(its_name)), collection(std::move(opened)) {}

  const std::string name;
  Collection collection;
  Batcher batcher{collection};
};

/// The collections of one folder, and their aliases. Each is opened when it is first used. Other
/// processes may add, write and remove files meanwhile. Thread-safe.
class Catalog {
 public:
  Catalog(std::filesystem::path folder, std::string device, bool read_only);
  ~Catalog();

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const;

  /// The collection with that name or alias. Throws kNotFound if there is none.
  [[nodiscard]] std::shared_ptr<Served> open(std::string_view name);
  /// As `open`, but never blocks: returns null unless the collection is open already.
  [[nodiscard]] std::shared_ptr<Served> find_open(std::string_view name);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nearfield::server
