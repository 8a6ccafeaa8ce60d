#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/collection.h"
#include "server/catalog/aliases.h"
#include "server/catalog/served.h"

namespace nearfield::server {

/// The collections of one folder, and their aliases. Each is opened when it is first used. Other
/// processes may add, write and remove files meanwhile. Thread-safe.
///
/// Every change is durable when it returns. A read-only catalog throws kForbidden for it.
class Catalog {
 public:
  /// Creates the folder if it is missing, unless `read_only`.
  Catalog(const std::filesystem::path& folder, std::string device, bool read_only);
  ~Catalog();

  [[nodiscard]] const std::filesystem::path& folder() const noexcept;
  /// The file that a collection has, or would have. Throws kInvalidArgument for an invalid name.
  [[nodiscard]] std::filesystem::path path_of(std::string_view name) const;
  /// Throws kForbidden if the catalog is read-only.
  void require_writable() const;

  /// Sorted, without aliases. It opens no collection, so damaged ones are listed too.
  [[nodiscard]] std::vector<std::string> names() const;
  /// Whether a collection has that name or alias.
  [[nodiscard]] bool contains(std::string_view name) const;
  /// The name of the collection that an alias leads to. Any other name stays as it is.
  [[nodiscard]] std::string resolve(std::string_view name) const;
  /// The collections that are open, sorted by name.
  [[nodiscard]] std::vector<std::shared_ptr<Served>> opened() const;

  /// The collection with that name or alias, at its latest commit. Throws kNotFound if there is
  /// none. While it loads, only the callers that want the same collection wait.
  [[nodiscard]] std::shared_ptr<Served> open(std::string_view name);
  /// As `open`, but it never blocks, and makes no system call. Returns null when it is time to
  /// check that name's file again, which is at most every 20 ms: call `open` then.
  [[nodiscard]] std::shared_ptr<Served> find_open(std::string_view name);

  /// Creates a collection with the fields and properties of `options`. Throws kConflict if the name
  /// is taken.
  void create(std::string_view name, const CollectionOptions& options);
  /// Atomically replaces or creates a collection with the contents of a backup.
  void restore(std::string_view name, const std::filesystem::path& backup,
               const CallOptions& options);
  /// Removes a collection and its aliases, and returns whether there was one. A write in progress
  /// ends first. Later calls of its Served throw.
  bool drop(std::string_view name, const CallOptions& options = {});
  /// Gives a collection another name, to which its aliases then lead. Throws kNotFound or
  /// kConflict.
  void rename(std::string_view name, std::string_view new_name);
  /// Frees an open collection once its requests have ended. Its next use opens it again.
  void release(std::string_view name);

  /// Only those whose collection exists.
  [[nodiscard]] Aliases aliases() const;
  /// Commits all that `change` does to the aliases, or nothing if it throws. Refuses an alias that
  /// has a collection's name, or that leads to no collection.
  void change_aliases(const std::function<void(Aliases&)>& change);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nearfield::server
