#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/platform/file.h"
#include "support/vectors.h"

namespace nearfield::test {

/// The bytes of each file in a folder, by name.
using Image = std::map<std::string, std::string>;

/// Watches one folder for as long as it lives. It can fail any change there, and knows what the
/// folder could hold after a crash. There may be one at a time, used by one thread.
///
/// What was there at the start counts as synced, and so does what SQLite writes.
class FaultyDisk {
 public:
  enum class Outcome : std::uint8_t {
    kSucceeds,
    /// An I/O error. A write stores half of its bytes. A sync forgets the unsynced writes as Linux
    /// does: they can still be read, but no later sync stores them.
    kFails,
    /// EBUSY, and no effect. Refusing all changes stands for the death of the process.
    kIsRefused,
  };

  explicit FaultyDisk(std::filesystem::path folder);
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  /// If set, it is called before each change in the folder, and decides its outcome.
  std::function<Outcome(const platform::FileChange&)> before_change;

  /// What the death of the process would leave.
  [[nodiscard]] Image after_kill();

  /// What a kill would leave, and then power cuts that keep no unsynced change, only the names,
  /// only the data, and random parts of both.
  [[nodiscard]] std::vector<Image> after_crashes(Random& random);

 private:
  /// A write or, without bytes, a truncation.
  struct Edit {
    std::uint64_t offset;
    std::optional<std::string> bytes;
    bool is_forgotten = false;
  };

  struct Inode {
    platform::File file;                  ///< Kept open, so that no other file gets its id.
    std::optional<std::string> synced{};  ///< Set at the first edit.
    std::vector<Edit> unsynced{};

    [[nodiscard]] std::string visible() const;
    [[nodiscard]] std::string durable() const { return synced ? *synced : visible(); }
    [[nodiscard]] std::string torn(Random& random) const;
    void edit(Edit change);
    void sync(bool succeeds);
  };

  using Listing = std::map<std::string, Inode*>;

  void observe(const platform::FileChange& change);
  void write_half(const platform::FileChange& change);
  void list_folder();
  [[nodiscard]] Inode* find(platform::FileId id);

  std::filesystem::path folder_;
  std::list<Inode> inodes_;
  std::vector<Listing> listings_;  ///< Each state of the folder, from its last sync until now.
};

}  // namespace nearfield::test
