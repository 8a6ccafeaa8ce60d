#include "base/platform/file.h"

#include <atomic>
#include <mutex>
#include <string>

#include "base/errors.h"
#include "base/platform/file_changes.h"
#include "base/process.h"

namespace nearfield::platform {
namespace {

using Observer = std::function<void(const FileChange&)>;

constinit std::atomic<bool> has_observer{false};

/// Guarded by its fork_safe_mutex. Never destroyed, as threads may write while the process exits.
std::shared_ptr<const Observer>& current_observer() {
  static auto& observer = *new std::shared_ptr<const Observer>;
  return observer;
}

template <class MakeChange>
void tell_observer(const MakeChange& make_change) {
  if (!has_observer.load(std::memory_order_relaxed)) {
    return;
  }
  std::unique_lock lock(fork_safe_mutex(&has_observer));
  const std::shared_ptr<const Observer> observer = current_observer();
  lock.unlock();
  if (observer) {
    (*observer)(make_change());
  }
}

}  // namespace

FileError::FileError(std::string_view verb, const std::filesystem::path& name,
                     std::error_code cause, std::string_view reason)
    : Error(ErrorCode::kStorageError,
            concat("cannot ", verb, " ", name, ": ",
                   reason.empty() ? cause.message() : std::string(reason))),
      cause_(cause) {}

void observe_file_changes(Observer observer) {
  auto shared = observer ? std::make_shared<const Observer>(std::move(observer)) : nullptr;
  const std::scoped_lock lock(fork_safe_mutex(&has_observer));
  has_observer.store(shared != nullptr, std::memory_order_relaxed);
  current_observer().swap(shared);
}

void announce(FileChange::Kind kind, const std::filesystem::path& path) {
  tell_observer([&] { return FileChange{.kind = kind, .path = path}; });
}

void announce(FileChange::Kind kind, const File& file, std::uint64_t offset,
              std::span<const std::byte> bytes) {
  tell_observer([&] {
    return FileChange{
        .kind = kind, .path = file.name(), .file = file.id(), .offset = offset, .bytes = bytes};
  });
}

void announce_rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  tell_observer([&] {
    return FileChange{.kind = FileChange::Kind::kRename,
                      .path = from,
                      .file = id_of(from).value_or(FileId{}),
                      .target = to};
  });
}

}  // namespace nearfield::platform
