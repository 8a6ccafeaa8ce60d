// Adds commits to a collection's file, and removes those that fail.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "store/draft.h"

namespace nearfield::store {

/// Whether anything but padding follows a durable commit: a commit in progress, or what a crash
/// left of one. Throws kStorageError if the file ends before `commit`.
[[nodiscard]] bool has_tail(const platform::File& file, Position commit);

/// One writer's changes to the end of a file. Every call needs the file's commit lock. If one
/// throws, the collection is as the last `sync` left it.
class Appender {
 public:
  explicit Appender(std::shared_ptr<const platform::File> file) : file_(std::move(file)) {}

  /// Goes on from the file's head, which other writers may have moved.
  void resume(const Head& head) noexcept { head_ = head; }
  /// After a crash: makes the whole commits up to `end` durable, and removes what follows them.
  void recover(Head& head, Position end);

  /// Adds one commit, which counts only after `sync`. If this throws, earlier commits still await
  /// that, which must come before the next `append`.
  void append(Cancellation& cancellation, const Writing& fill);

  struct Synced {
    Position end{};
    std::uint64_t scattered_bytes = 0;  ///< Of these commits alone.
  };
  /// Makes the appended commits durable, and shows them to others.
  [[nodiscard]] Synced sync();

  /// Whether a failed commit is still in the file, where others would take it for a whole one.
  [[nodiscard]] bool has_failed_commit() const noexcept { return has_failed_commit_; }
  /// Does nothing unless there is one.
  void remove_failed_commit();
  void try_removing_failed_commit() noexcept;

  /// Keeps disk space aside beyond the offset `end`, which is enough for an empty draft.
  void keep_reserve(std::uint64_t end);
  void release_reserve();

 private:
  void truncate(std::uint64_t end);
  /// Writes zeros after a commit, if further small ones are likely to follow.
  void pad(std::uint64_t start, std::uint64_t end);

  std::shared_ptr<const platform::File> file_;
  Head head_;
  std::optional<Synced> unsynced_;
  bool has_failed_commit_ = false;
  std::uint64_t reserved_until_ = 0;
  std::size_t small_commits_ = 0;  ///< Since the last larger one.
};

}  // namespace nearfield::store
