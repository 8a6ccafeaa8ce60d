#include "store/appender.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/errors.h"

namespace nearfield::store {
namespace {

constexpr std::uint64_t kReserveBytes = std::uint64_t{64} << 10;
/// No frame's header is all zeros.
constexpr std::array<std::byte, 32> kBlankHeader{};

/// After a failed sync, Linux takes the pages for clean, and the next sync would skip them.
void write_again(const platform::File& file, std::uint64_t start, std::uint64_t end) {
  std::vector<std::byte> bytes;
  for (; start < end; start += bytes.size()) {
    bytes.resize(std::min(end - start, kLargeCommitBytes));
    file.write(start, Bytes(bytes).first(file.read(start, bytes)));
  }
}

}  // namespace

bool has_tail(const platform::File& file, Position commit) {
  std::array<std::byte, 1 + kBlankHeader.size()> bytes{};  // From the commit's last byte on.
  if (file.read(commit.end - 1, bytes) == 0) {
    fail_as_damaged(file.name(), "it is cut short");
  }
  return !std::ranges::equal(std::span(bytes).subspan(1), kBlankHeader);
}

void Appender::recover(Head& head, Position end) {
  truncate(end.end);
  try {
    file_->sync();
  } catch (const Error&) {
    write_again(*file_, head.durable.end, end.end);
    throw;
  }
  head.advance(*file_, end);
}

void Appender::append(Cancellation& cancellation, const Writing& fill) {
  remove_failed_commit();
  const Synced before = unsynced_.value_or(Synced{.end = head_.durable});
  try {
    FrameWriter frames(*file_, before.end, cancellation);
    fill(frames);
    const Position commit = frames.commit();
    keep_reserve(commit.end);
    pad(before.end.end, commit.end);
    const std::uint64_t size = commit.end - before.end.end;
    unsynced_ = {commit, before.scattered_bytes + (size < kLargeCommitBytes ? size : 0)};
  } catch (...) {
    has_failed_commit_ = true;
    if (!unsynced_) {  // Otherwise the sync of a truncation could swallow their error.
      try_removing_failed_commit();
    }
    throw;
  }
}

// A sync after overwriting bytes is quicker than one after growing the file, which must also save
// the file's size and its new blocks. The zeros fill space that is reserved already.
void Appender::pad(std::uint64_t start, std::uint64_t end) {
  constexpr std::size_t kLeastSmallCommits = 16;
  small_commits_ = end - start <= kReserveBytes / 8 ? small_commits_ + 1 : 0;
  if (small_commits_ >= kLeastSmallCommits && file_->size() == end) {
    file_->write(end, std::vector<std::byte>(kReserveBytes));
  }
}

Appender::Synced Appender::sync() {
  const Synced synced = std::exchange(unsynced_, std::nullopt).value();
  try {
    file_->sync();
    try {
      head_.advance(*file_, synced.end);
    } catch (const Error&) {
      // Followers look only at the slots, so the commits stand only if the slot was written.
      const Head found = Head::read(*file_);
      if (found.durable != synced.end) {
        throw;
      }
      head_ = found;
    }
  } catch (...) {
    has_failed_commit_ = true;
    try_removing_failed_commit();
    throw;
  }
  try_removing_failed_commit();
  return synced;
}

void Appender::remove_failed_commit() {
  const std::uint64_t end = head_.durable.end;
  if (!has_failed_commit_ || file_->size() <= end) {
    has_failed_commit_ = false;
    return;
  }
  try {
    truncate(end);
  } catch (const Error&) {
    // Spoil the commit instead. Then it passes for padding, which the next commit overwrites.
    file_->write(end, kBlankHeader);
    has_failed_commit_ = false;
    file_->sync();
    throw;
  }
  has_failed_commit_ = false;
  file_->sync();
}

void Appender::try_removing_failed_commit() noexcept {
  try {
    if (has_failed_commit_) {
      remove_failed_commit();
      keep_reserve(head_.durable.end);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error is the one to report.
  }
}

void Appender::keep_reserve(std::uint64_t end) {
  if (end + kReserveBytes > reserved_until_) {
    file_->reserve(end, 2 * kReserveBytes);
    reserved_until_ = end + 2 * kReserveBytes;
  }
}

void Appender::release_reserve() {
  truncate(head_.durable.end);
  file_->sync();
}

void Appender::truncate(std::uint64_t end) {
  file_->truncate(end);
  reserved_until_ = 0;
}

}  // namespace nearfield::store
