// A collection's file, as one reader or writer among many follows it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "base/process.h"
#include "store/appender.h"
#include "store/draft.h"
#include "store/legacy/writer_lock.h"

namespace nearfield::store {

/// Keeps a position in the file at a path, through other processes' commits and replacements of the
/// file. `load` callbacks get what the position passes; if one throws, the position stays.
///
/// For one thread at a time, except where a method says otherwise.
class Database {
 public:
  enum class Role : std::uint8_t { kReader, kWriter, kExclusiveWriter };

  /// Opens the file, and reads nothing yet. Throws kBusy if another writer's role excludes this
  /// one's. Unless `maps` says otherwise, it maps a file that would take over half of the memory,
  /// if that is on a local disk.
  Database(const std::filesystem::path& path, Role role, std::optional<bool> maps = {});
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() { close(); }

  /// Whether `catch_up` may find anything. It is quick, and thread-safe.
  [[nodiscard]] bool is_behind() const;

  /// Loads what was committed since the last load, and returns whether there was any. A reader
  /// takes whatever file is at the path by now. A writer takes only a later generation of its own
  /// collection, and otherwise stays where it is; so does a reader if `may_be_missing` and no file
  /// is.
  bool catch_up(Cancellation& cancellation, const Reading& load, bool may_be_missing = false);
  /// Loads the open file again from its start. Returns whether it has further commits.
  bool reload(Cancellation& cancellation, const Reading& load);
  /// For a child that was forked while another thread loaded: the next load starts from the
  /// beginning.
  void abandon_load() noexcept;
  /// Loads all the whole commits that come before any damage.
  void salvage(Cancellation& cancellation, const Reading& load);

  /// How far a reload beside other calls has come.
  struct Bookmark {
    std::shared_ptr<const platform::File> file{};
    Position position{};
    std::uint64_t scattered_bytes = 0;
    std::optional<Mapper> mapper{};
  };
  /// Whether the position has moved on to another writer's compacted file without loading it. Until
  /// a reload, the loads then have Changes::dropped_rows. Thread-safe.
  [[nodiscard]] bool awaits_reload() const { return place().dropped_rows != nullptr; }
  /// Loads the commits from the bookmark up to the position, and moves the bookmark there. Returns
  /// whether there were any. Thread-safe.
  bool continue_reload(Bookmark& bookmark, Cancellation& cancellation, const Reading& load) const;
  /// The bookmark must be at the position.
  void finish_reload(const Bookmark& bookmark) noexcept;

  /// Takes the commit lock and catches up, or else joins the queue for the lock and returns false.
  /// Returns false too, and leaves the queue, while it `awaits_reload`.
  /// Throws kStorageError if the path no longer leads to this collection.
  [[nodiscard]] bool try_lock(Cancellation& cancellation, const Reading& load);
  /// Keeps the lock if a failed commit cannot be removed, as others would take that for a whole
  /// one.
  void unlock() noexcept;
  /// Ends the wait that `try_lock` began. Thread-safe.
  void leave_queue() const noexcept;

  /// The following need the lock. If they throw, the collection is as the last `sync` left it.
  /// Adds one commit, which counts only after `sync`. If this throws, earlier commits still await
  /// that, which must come before the next `append`. The file must not be legacy.
  void append(Cancellation& cancellation, const Writing& fill);
  /// Makes the appended commits durable, and shows them to others.
  void sync();
  /// Loads what the last `sync` added, or everything if that has a schema or a codebook.
  void reread(Cancellation& cancellation, const Reading& load);
  /// Starts a file that could take this one's place. Thread-safe, and needs no lock.
  [[nodiscard]] std::unique_ptr<Draft> draft(Cancellation& cancellation,
                                             Draft::Author author) const;
  /// Whether the file has not been replaced since the draft was started.
  [[nodiscard]] bool can_be_replaced_by(const Draft& draft) const noexcept {
    return draft.head().identity.succeeds(place_.identity);
  }
  /// Puts the draft in place of the file. It is on the disk after `sync_name`.
  void replace(Draft& draft, Cancellation& cancellation);
  /// Gives back the disk space that the file keeps aside, which is enough for an empty draft.
  void release_reserve();
  /// Makes the last rename to the path durable, whichever process made it.
  void sync_name();

  struct Usage {
    std::uint64_t bytes = 0;
    std::uint64_t scattered_bytes = 0;
  };

  /// The rest are thread-safe. Whether the file has format 1 or 2, and so can only be replaced.
  [[nodiscard]] bool is_legacy() const { return place().is_legacy; }
  /// Whether loads may map the file.
  [[nodiscard]] bool is_mapped() const { return maps(usage().bytes); }
  /// The size of the commits that have been loaded or synced; 0 for a legacy file.
  [[nodiscard]] Usage usage() const;
  /// The size on the disk now.
  [[nodiscard]] std::uint64_t bytes() const;
  /// Null once closed.
  [[nodiscard]] std::shared_ptr<const platform::File> file() const { return place().file; }

  void close() noexcept;

 private:
  struct Place {
    std::shared_ptr<const platform::File> file{};
    Identity identity{};
    Position position{};  ///< For a legacy file, a checksum of its header. Zero before any load.
    bool is_legacy = false;
    std::uint64_t scattered_bytes = 0;
    std::shared_ptr<const std::vector<std::uint32_t>> dropped_rows{};
  };

  [[nodiscard]] Place place() const;
  void move_to(Place next);
  [[nodiscard]] bool maps(std::uint64_t bytes) const noexcept {
    return bytes >= least_mapped_bytes_;
  }
  /// Null unless a file of this size is to be mapped.
  [[nodiscard]] Mapper* mapper_for(const platform::File& file, std::uint64_t bytes);
  [[nodiscard]] bool is_at_path() const;
  [[nodiscard]] std::shared_ptr<const platform::File> enter(platform::File file) const;
  void mark_folder(const Identity& identity);
  [[noreturn]] void fail_as_replaced() const;

  /// The following return whether they moved on, or nullopt for a file that a writer must not
  /// follow.
  std::optional<bool> read(const std::shared_ptr<const platform::File>& file, bool from_start,
                           Cancellation& cancellation, const Reading& load);
  std::optional<bool> read_legacy(const std::shared_ptr<const platform::File>& file,
                                  bool from_start, Cancellation& cancellation, const Reading& load);
  std::optional<bool> follow_path(Cancellation& cancellation, const Reading& load);

  /// If `next` is a compaction of the open file: loads the rest of that file, and moves to the
  /// place in `next` that has the same records. Returns whether it did.
  bool skip_compaction(const std::shared_ptr<const platform::File>& next,
                       Cancellation& cancellation, const Reading& load);

  /// Finds the commits up to the slot, and any whole ones beyond it.
  void scan(const platform::File& file, Head& head, Commits& commits);
  /// Loads the commits between `from` and `now`, or all up to `now` if `from` is zero or those
  /// change a field. Returns their scattered bytes.
  std::uint64_t read_again(const Place& now, Position from, Mapper* mapper,
                           Cancellation& cancellation, const Reading& load) const;

  std::filesystem::path path_;
  Role role_;
  std::uint64_t least_mapped_bytes_;
  unsigned generation_ = fork_generation();
  Place place_;  ///< Changed under fork_safe_mutex(this).
  std::optional<Mapper> mapper_;
  std::optional<platform::FolderMark> mark_;
  bool must_reload_ = false;

  bool is_locked_ = false;
  std::optional<legacy::WriterLock> legacy_lock_;
  Appender appender_{nullptr};  ///< For the open file.
  Position before_sync_;
  bool is_name_synced_ = false;
};

}  // namespace nearfield::store
