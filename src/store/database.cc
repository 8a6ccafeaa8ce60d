#include "store/database.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "base/platform/host.h"
#include "store/files.h"
#include "store/legacy/tables.h"
#include "store/locks.h"

namespace nearfield::store {

using platform::File;
using platform::LockMode;

namespace {

/// A page of a mapped file that cannot be read kills the process, and a network can always fail.
std::uint64_t least_mapped_bytes(const std::filesystem::path& path, std::optional<bool> maps) {
  static const std::uint64_t memory = platform::allowed_memory().value_or(UINT64_MAX);
  if (!maps) {
    return platform::is_on_network(path) ? UINT64_MAX : memory / 2;
  }
  return *maps ? 0 : UINT64_MAX;
}

[[noreturn]] void fail_after(const Commits& commits) {
  commits.fail_as_damaged(concat("a checksum is wrong in the commit at byte ", commits.end().end));
}

}  // namespace

Database::Database(const std::filesystem::path& path, Role role, std::optional<bool> maps)
    : path_(resolve_path(path, "open")),
      role_(role),
      least_mapped_bytes_(least_mapped_bytes(path_, maps)) {
  const bool is_reader = role == Role::kReader;
  place_.file =
      enter(open_existing(path_, is_reader ? File::Access::kRead : File::Access::kWrite, "open"));
  appender_ = Appender(place_.file);
  if (!is_reader) {
    ReplacementFile::remove_abandoned(path_);
  }
}

std::shared_ptr<const File> Database::enter(File file) const {
  if (role_ != Role::kReader) {
    file.close_on_fork();
    const bool is_exclusive = role_ == Role::kExclusiveWriter;
    if (!file.try_lock(kPresenceLock, is_exclusive ? LockMode::kExclusive : LockMode::kShared) ||
        (is_exclusive && !place_.file && has_writers_mark(file))) {
      fail(
          ErrorCode::kBusy, path_,
          is_exclusive ? " already has a writer" : " has an exclusive writer, or is being saved to",
          "; close that writer, or open the file read-only");
    }
  }
  return std::make_shared<const File>(std::move(file));
}

void Database::mark_folder(const Identity& identity) {
  if (role_ == Role::kWriter && !mark_) {
    mark_.emplace(path_.parent_path(), writers_mark(path_, identity));
  }
}

Database::Place Database::place() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return place_;
}

void Database::move_to(Place next) {
  must_reload_ = false;
  if (next.file != place_.file) {
    is_name_synced_ = false;
    appender_ = Appender(next.file);
  }
  if (mapper_ && (!next.file || mapper_->id() != next.file->id())) {
    mapper_.reset();
  }
  const std::scoped_lock lock(fork_safe_mutex(this));
  std::swap(place_, next);  // An old file is closed after the unlock.
}

Mapper* Database::mapper_for(const File& file, std::uint64_t bytes) {
  if (!maps(bytes)) {
    return nullptr;
  }
  return mapper_ && mapper_->id() == file.id() ? &*mapper_ : &mapper_.emplace(path_, file.id());
}

bool Database::is_at_path() const { return platform::id_of(path_) == place_.file->id(); }

void Database::fail_as_replaced() const {
  fail(ErrorCode::kStorageError, path_,
       " was removed, moved or replaced while it was open; open it again");
}

bool Database::is_behind() const {
  const Place now = place();
  try {
    // A writer looks for an old release's commits only when it writes, since that is slow.
    return now.file && (platform::id_of(path_) != now.file->id() ||
                        (now.is_legacy ? role_ == Role::kReader
                                       : Head::read(*now.file).durable != now.position));
  } catch (const Error&) {
    return true;
  }
}

Database::Usage Database::usage() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return {place_.position.end, place_.scattered_bytes};
}

std::uint64_t Database::bytes() const {
  const Place now = place();
  return (now.file ? now.file->size() : 0) + (now.is_legacy ? legacy::log_bytes(path_) : 0);
}

bool Database::catch_up(Cancellation& cancellation, const Reading& load, bool may_be_missing) {
  const std::optional<bool> has_moved = follow_path(cancellation, load);
  const bool is_first = place_.position == Position{};
  if (!has_moved && (is_first || (role_ == Role::kReader && !may_be_missing))) {
    throw platform::FileError("open", path_, make_error_code(std::errc::no_such_file_or_directory));
  }
  return has_moved.value_or(false);
}

std::optional<bool> Database::follow_path(Cancellation& cancellation, const Reading& load) {
  if (is_at_path()) {
    return read(place_.file, /*from_start=*/false, cancellation, load);
  }
  std::optional<File> file =
      File::open(path_, role_ == Role::kReader ? File::Access::kRead : File::Access::kWrite);
  const bool is_bound = role_ != Role::kReader && place_.position != Position{};
  // Checked before `enter`, so that a writer takes no lock on another collection's file.
  if (!file || (is_bound && (kind_of(*file) != FileKind::kCollection ||
                             !read_identity(*file).succeeds(place_.identity)))) {
    return std::nullopt;
  }
  const std::shared_ptr<const File> next = enter(*std::move(file));
  const bool has_skipped = skip_compaction(next, cancellation, load);
  const std::optional<bool> has_moved = read(next, /*from_start=*/false, cancellation, load);
  return has_moved ? std::optional(*has_moved || has_skipped) : std::nullopt;
}

bool Database::skip_compaction(const std::shared_ptr<const File>& next, Cancellation& cancellation,
                               const Reading& load) {
  if (place_.is_legacy || place_.position == Position{} || place_.dropped_rows || must_reload_) {
    return false;
  }
  try {
    const Head head = Head::read(*next);
    if (head.identity != place_.identity.successor()) {
      return false;
    }
    Commits commits(*next, start_of(head.identity), /*is_whole=*/true, cancellation);
    commits.scan(head.durable.end, Commits::Trust::kDurable);
    const std::optional<Origin> origin = commits.origin();
    if (!origin) {
      return false;
    }
    Payload payload = commits.read(FrameType::kDroppedRows);
    const auto dropped =
        std::make_shared<std::vector<std::uint32_t>>(payload.size() / sizeof(std::uint32_t));
    payload.read(std::as_writable_bytes(std::span(*dropped)));
    read(place_.file, /*from_start=*/false, cancellation, load);
    if (place_.position != origin->old_end ||
        std::ranges::adjacent_find(*dropped, std::greater_equal()) != dropped->end()) {
      return false;
    }
    move_to({.file = next,
             .identity = head.identity,
             .position = origin->new_end,
             .dropped_rows = dropped});
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kStorageError) {
      throw;
    }
    return false;  // The old file no longer matters, and loading the new one reports its faults.
  }
}

bool Database::continue_reload(Bookmark& bookmark, Cancellation& cancellation,
                               const Reading& load) const {
  const Place now = place();
  if (!now.file || now.is_legacy) {
    return false;
  }
  if (now.file != bookmark.file) {
    bookmark = {.file = now.file, .mapper = Mapper(path_, now.file->id())};
  }
  if (bookmark.position == now.position) {
    return false;
  }
  Mapper* mapper = maps(now.position.end) ? &bookmark.mapper.value() : nullptr;
  const std::uint64_t scattered_bytes =
      read_again(now, bookmark.position, mapper, cancellation, [&](const Changes& changes) {
        load(changes);
        bookmark.scattered_bytes = changes.is_whole() ? 0 : bookmark.scattered_bytes;
      });
  bookmark.scattered_bytes += scattered_bytes;
  bookmark.position = now.position;
  return true;
}

void Database::finish_reload(const Bookmark& bookmark) noexcept {
  const std::scoped_lock lock(fork_safe_mutex(this));
  place_.scattered_bytes = bookmark.scattered_bytes;
  place_.dropped_rows.reset();
}

std::uint64_t Database::read_again(const Place& now, Position from, Mapper* mapper,
                                   Cancellation& cancellation, const Reading& load) const {
  const bool is_whole = from == Position{};
  Commits commits(*now.file, is_whole ? start_of(now.identity) : from, is_whole, cancellation,
                  mapper);
  commits.scan(now.position.end, Commits::Trust::kDurable);
  if (commits.end() != now.position) {
    fail_after(commits);
  }
  if (!is_whole && commits.change_a_field()) {
    return read_again(now, {}, mapper, cancellation, load);
  }
  load(commits);
  return commits.scattered_bytes();
}

void Database::abandon_load() noexcept {
  std::construct_at(&mapper_);  // It may be half changed.
  must_reload_ = true;
}

bool Database::reload(Cancellation& cancellation, const Reading& load) {
  const std::optional<bool> has_moved = read(place_.file, /*from_start=*/true, cancellation, load);
  if (!has_moved) {
    fail_as_replaced();
  }
  return *has_moved;
}

std::optional<bool> Database::read(const std::shared_ptr<const File>& file, bool from_start,
                                   Cancellation& cancellation, const Reading& load) {
  const bool is_bound = role_ != Role::kReader && place_.position != Position{};
  from_start = from_start || must_reload_;
  if (kind_of(*file) != FileKind::kCollection) {
    if (is_bound && !place_.is_legacy) {
      return std::nullopt;
    }
    return read_legacy(file, from_start, cancellation, load);
  }
  Head head = Head::read(*file);
  const bool continues = !place_.is_legacy && place_.position != Position{} &&
                         head.identity == place_.identity &&
                         (head.durable == place_.position || has_commit(*file, place_.position));
  if (is_bound && !continues && !head.identity.succeeds(place_.identity)) {
    return std::nullopt;
  }
  mark_folder(head.identity);
  Mapper* mapper = mapper_for(*file, head.durable.end);
  std::optional<Commits> commits;
  if (continues && !from_start) {
    scan(*file, head,
         commits.emplace(*file, place_.position, /*is_whole=*/false, cancellation, mapper));
    commits->set_dropped_rows(place_.dropped_rows.get());
  }
  if (!commits || commits->change_a_field()) {
    scan(*file, head, commits.emplace(*file, start_of(head.identity), true, cancellation, mapper));
  }
  const bool has_moved = !continues || commits->end() != place_.position;
  if (has_moved || from_start) {
    load(*commits);
  }
  move_to({.file = file,
           .identity = head.identity,
           .position = commits->end(),
           .scattered_bytes =
               commits->scattered_bytes() + (commits->is_whole() ? 0 : place_.scattered_bytes),
           .dropped_rows = commits->is_whole() ? nullptr : place_.dropped_rows});
  appender_.resume(head);
  return has_moved;
}

// Also names what is wrong with a file that is neither a collection nor a legacy one.
std::optional<bool> Database::read_legacy(const std::shared_ptr<const File>& file, bool from_start,
                                          Cancellation& cancellation, const Reading& load) {
  std::optional<legacy::Tables> tables;
  try {
    tables.emplace(path_, cancellation);
  } catch (const Error&) {
    if (platform::id_of(path_) == file->id()) {
      throw;
    }
    return follow_path(cancellation, load);  // Another process has just migrated it.
  }
  mark_folder({.id = tables->lineage()});
  const Position position{.chain = tables->fingerprint()};
  const bool has_moved = position != place_.position;
  if (has_moved || from_start) {
    load(*tables);
  }
  move_to({file, {.id = tables->lineage()}, position, /*is_legacy=*/true});
  return has_moved;
}

void Database::scan(const File& file, Head& head, Commits& commits) {
  if (commits.end().end <= head.durable.end) {
    if (commits.end() != head.durable) {
      if (file.size() < head.durable.end) {
        fail_as_damaged(path_, "it is cut short");
      }
      commits.scan(head.durable.end, Commits::Trust::kDurable);
    }
    if (commits.end() != head.durable) {
      fail_after(commits);
    }
  }
  if (appender_.has_failed_commit() || !has_tail(file, head.durable)) {
    return;
  }
  if (is_locked_ && &file == place_.file.get()) {  // A crash left the tail.
    commits.scan(file.size(), Commits::Trust::kUnsynced);
    appender_.recover(head, commits.end());
    return;
  }
  // A writer that has the lock may yet take its commit back. The lock is taken through another
  // descriptor, which releases it however this ends, and which a forked child does not share.
  const std::optional<File> again = File::open(path_, File::Access::kRead);
  if (again && again->id() == file.id()) {
    again->close_on_fork();
    if (again->try_lock(kCommitLock, LockMode::kShared)) {
      commits.scan(file.size(), Commits::Trust::kUnsynced);
    }
  }
}

void Database::salvage(Cancellation& cancellation, const Reading& load) {
  const File& file = *place_.file;
  if (kind_of(file) != FileKind::kCollection) {
    catch_up(cancellation, load);
    return;
  }
  Commits commits(file, start_of(read_identity(file)), /*is_whole=*/true, cancellation);
  commits.scan(file.size(), Commits::Trust::kSalvage);
  if (!commits.has(FrameType::kSchema)) {
    fail_as_damaged(path_, "not even its first commit is whole");
  }
  load(commits);
}

bool Database::try_lock(Cancellation& cancellation, const Reading& load) {
  appender_.remove_failed_commit();
  if (place_.dropped_rows) {
    leave_queue();
    return false;
  }
  const std::shared_ptr<const File> file = place_.file;
  // Whoever waits holds the turnstile, so a writer that comes straight back cannot overtake it.
  is_locked_ = is_locked_ || (file->try_lock(kTurnstileLock, LockMode::kExclusive) &&
                              file->try_lock(kCommitLock, LockMode::kExclusive));
  if (!is_at_path()) {
    unlock();
    leave_queue();
    if (!follow_path(cancellation, load)) {
      fail_as_replaced();
    }
    return try_lock(cancellation, load);
  }
  if (!is_locked_) {
    return false;
  }
  leave_queue();
  if (place_.is_legacy && !legacy_lock_) {
    legacy_lock_.emplace(path_);
  }
  if (!read(file, /*from_start=*/false, cancellation, load)) {
    fail_as_replaced();
  }
  return true;
}

void Database::unlock() noexcept {
  if (is_locked_ && !appender_.has_failed_commit()) {
    legacy_lock_.reset();
    place_.file->unlock(kCommitLock);
    is_locked_ = false;
  }
}

void Database::leave_queue() const noexcept {
  if (const std::shared_ptr<const File> open = file()) {
    open->unlock(kTurnstileLock);
  }
}

void Database::release_reserve() {
  if (!place_.is_legacy) {
    appender_.release_reserve();
  }
}

void Database::append(Cancellation& cancellation, const Writing& fill) {
  sync_name();
  appender_.append(cancellation, fill);
}

void Database::sync() {
  const Appender::Synced synced = appender_.sync();
  const std::scoped_lock lock(fork_safe_mutex(this));
  before_sync_ = std::exchange(place_.position, synced.end);
  place_.scattered_bytes += synced.scattered_bytes;
}

void Database::reread(Cancellation& cancellation, const Reading& load) {
  read_again(place_, before_sync_, mapper_for(*place_.file, place_.position.end), cancellation,
             load);
}

std::unique_ptr<Draft> Database::draft(Cancellation& cancellation, Draft::Author author) const {
  const Place now = place();
  return std::make_unique<Draft>(path_, now.identity.successor(), cancellation, now.file.get(),
                                 author);
}

void Database::replace(Draft& draft, Cancellation& cancellation) {
  if (!place_.is_legacy) {
    draft.name_origin(place_.position, cancellation);
  }
  const Head head = draft.head();
  Place next{enter(std::move(draft.replacement().file())), head.identity, head.durable};
  if (place_.is_legacy) {
    legacy::retire_logs(path_, cancellation);
  }
  if (!is_at_path()) {
    fail_as_replaced();
  }
  // Drafts share a name, so if this one was removed, another writer's may be there, unfinished.
  if (platform::id_of(draft.replacement().draft_path()) != next.file->id()) {
    fail(ErrorCode::kStorageError, "the new copy of ", path_, " was removed while it was written");
  }
  draft.replacement().rename(/*may_replace=*/true);
  // The draft's commit lock is now the file's. Writers that wait for the old one's will move on.
  appender_ = Appender(nullptr);
  unlock();
  is_locked_ = true;
  move_to(std::move(next));
  appender_.resume(head);
  ReplacementFile::remove_abandoned(path_);  // A crash may have left one with erased records.
  try {
    appender_.keep_reserve(head.durable.end);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next commit tries again.
  }
}

void Database::sync_name() {
  if (!is_name_synced_) {
    platform::sync_folder(path_.parent_path());
    is_name_synced_ = true;
  }
}

void Database::close() noexcept {
  if (!place_.file || generation_ != fork_generation()) {
    return;
  }
  appender_.try_removing_failed_commit();
  appender_ = Appender(nullptr);
  unlock();
  leave_queue();
  // Another thread may keep the descriptor open for a moment.
  place_.file->unlock(kPresenceLock);
  mark_.reset();
  move_to({});
}

}  // namespace nearfield::store
