#include "store/frames.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <ranges>
#include <set>

#include "base/elements.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "nearfield/fields.h"

namespace nearfield::store {
namespace {

/// The most bytes that one checksum covers.
constexpr std::uint64_t kPartBytes = 1U << 16;
constexpr std::uint64_t kFrameAlignment = 16;
/// Reads and writes have about this size, which still fits a core's cache.
constexpr std::size_t kBufferBytes = 8 * kPartBytes;
/// The disk writes each such stretch of a large commit while the next one is being made.
constexpr std::uint64_t kWritebackBytes = 4 * kBufferBytes;

struct FrameHeader {
  FrameType type;
  std::uint32_t field;
  std::uint64_t size;
  std::uint64_t nonce;
  std::uint64_t checksum;

  [[nodiscard]] std::uint64_t checksum_after(std::uint64_t chain) const {
    return store::checksum(bytes_of(*this).first(offsetof(FrameHeader, checksum)), chain);
  }
};

/// Whether this version does not know the frame's type or field, and may not skip the frame.
bool needs_newer_reader(const FrameHeader& header) {
  return header.type < FrameType{kFirstOptional} &&
         (header.type < FrameType::kCommit || header.type > kLastFrameType ||
          header.field >= (belongs_to_field(header.type) ? kMaxFields : 1));
}

/// A large payload starts on a page, so that kernels could read it where it is mapped.
std::uint64_t alignment_for(std::uint64_t size) {
  return size >= kPartBytes ? 4096 : kFrameAlignment;
}

bool holds_graph(FrameType type) { return type >= FrameType::kGraph && type <= FrameType::kRecall; }

/// `bytes` are consecutive parts of a payload, and `sums` and `seed` start with the first one's.
bool has_right_sums(Bytes bytes, const std::uint64_t* sums, std::uint64_t seed) {
  while (!bytes.empty()) {
    const Bytes part = bytes.first(std::min<std::size_t>(kPartBytes, bytes.size()));
    if (checksum(part, seed++) != *sums++) {
      return false;
    }
    bytes = bytes.subspan(part.size());
  }
  return true;
}

[[noreturn]] void fail_in_frame(const std::filesystem::path& name, FrameType type,
                                std::uint64_t offset) {
  fail_as_damaged(
      name, concat("a checksum is wrong in the frame at byte ", offset,
                   holds_graph(type) ? ", which holds a graph; compact() rebuilds that" : ""));
}

/// Whether a frame makes the `earlier` ones of its field stop counting.
bool supersedes(FrameType later, FrameType earlier) {
  using enum FrameType;
  switch (later) {
    case kSchema:
    case kModel:
    case kProperties:
      return earlier == later;
    case kCodebook:
      return earlier >= kCodebook && earlier <= kFactors;
    case kGraph:
      return holds_graph(earlier);
    case kDrop:
      return belongs_to_field(earlier);
    default:
      return false;
  }
}

}  // namespace

/// A mapped payload, and which of its parts have been verified. It outlives its Commits.
struct MappedPayload {
  /// `some` are within `bytes`.
  void verify(Bytes some) {
    const auto start = static_cast<std::size_t>(some.data() - bytes.data());
    std::size_t first = start / kPartBytes;
    const std::size_t end = ceil_div(start + some.size(), kPartBytes);
    while (first < end && is_verified[first]) {
      ++first;
    }
    if (first == end) {
      return;
    }
    const Bytes parts =
        bytes.first(std::min(end * kPartBytes, bytes.size())).subspan(first * kPartBytes);
    if (reads_ahead) {
      platform::read_ahead(parts);
    }
    if (!has_right_sums(parts, &sums[first], seed + first)) {
      fail_in_frame(name, type, offset);
    }
    std::ranges::fill(std::span(is_verified).subspan(first, end - first), true);
  }

  std::filesystem::path name;
  FrameType type;
  std::uint64_t offset;
  Bytes bytes;
  std::uint64_t seed;
  std::vector<std::uint64_t> sums;
  std::vector<std::atomic<bool>> is_verified;
  bool reads_ahead;  ///< For a payload whose pages the system is advised not to read ahead.
};

std::uint64_t checksum(Bytes bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t random_number() {
  thread_local std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

bool has_commit(const platform::File& file, Position position) {
  FrameHeader last{};
  const std::span bytes = std::as_writable_bytes(std::span(&last, 1));
  return file.read(position.end - sizeof(last), bytes) == sizeof(last) &&
         checksum({}, last.checksum) == position.chain;
}

void FrameWriter::begin(FrameType type, std::uint64_t size) {
  FrameHeader header{.type = type,
                     .field = belongs_to_field(type) ? field_ : 0,
                     .size = size,
                     .nonce = nonce_,
                     .checksum = 0};
  chain_ = header.checksum = header.checksum_after(chain_);
  buffer_.insert(buffer_.end(), bytes_of(header).begin(), bytes_of(header).end());
  pad_to(alignment_for(size));
  left_ = size;
  if (size == 0) {
    end_frame();
  }
}

void FrameWriter::write(Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes some = bytes.first(std::min<std::size_t>(bytes.size(), kPartBytes - unsummed_));
    buffer_.insert(buffer_.end(), some.begin(), some.end());
    bytes = bytes.subspan(some.size());
    left_ -= some.size();
    unsummed_ += some.size();
    if (unsummed_ < kPartBytes && left_ > 0) {
      return;
    }
    sums_.push_back(checksum(Bytes(buffer_).last(unsummed_), chain_ + sums_.size()));
    unsummed_ = 0;
    if (left_ == 0) {
      end_frame();
    }
    if (buffer_.size() >= kBufferBytes) {
      flush();
    }
  }
}

void FrameWriter::write_text(std::string_view text) {
  write(bytes_of(static_cast<std::uint32_t>(text.size())));
  write(std::as_bytes(std::span(text)));
}

void FrameWriter::end_frame() {
  const Bytes sums = std::as_bytes(std::span(sums_));
  pad_to(kFrameAlignment);
  buffer_.insert(buffer_.end(), sums.begin(), sums.end());
  pad_to(kFrameAlignment);
  chain_ = checksum(sums, chain_);
  sums_.clear();
}

void FrameWriter::pad_to(std::uint64_t alignment) {
  buffer_.resize(round_up(flushed_ + buffer_.size(), alignment) - flushed_);
}

void FrameWriter::flush() {
  cancellation_.check();
  file_.write(flushed_, buffer_);
  const std::uint64_t start = std::exchange(flushed_, flushed_ + buffer_.size());
  if (start / sync_step_ != flushed_ / sync_step_) {
    file_.sync();
  } else if (start / kWritebackBytes != flushed_ / kWritebackBytes) {
    file_.start_writeback(start / kWritebackBytes * kWritebackBytes, kWritebackBytes);
  }
  buffer_.clear();
}

Position FrameWriter::commit() {
  if (left_ != 0) {
    fail(ErrorCode::kStorageError, "cannot write ", file_.name(), ": a frame is unfinished");
  }
  begin(FrameType::kCommit, 0);
  flush();
  return {flushed_, chain_};
}

platform::Mapping Mapper::map(std::uint64_t offset, std::uint64_t size, std::uint64_t limit) {
  if (offset < start_ || offset + size > start_ + last_.bytes.size()) {
    last_ = platform::map_file(path_, id_, offset, limit - offset);
    start_ = offset;
  }
  return {last_.bytes.empty() ? Bytes() : last_.bytes.subspan(offset - start_, size), last_.owner};
}

/// A buffer on a file, which reads ahead so that many small frames cost few system calls.
class Commits::Window {
 public:
  Window(const platform::File& file, std::uint64_t limit) : file_(file), limit_(limit) {}

  /// Returns fewer bytes than asked only at the limit or the file's end. They last until the next
  /// call.
  [[nodiscard]] Bytes at(std::uint64_t offset, std::uint64_t size) {
    offset = std::min(offset, limit_);
    size = std::min(size, limit_ - offset);
    if (offset < start_ || offset + size > start_ + buffer_.size()) {
      buffer_.resize(std::min(std::max(size, kPartBytes), limit_ - offset));
      buffer_.resize(file_.read(offset, buffer_));
      start_ = offset;
    }
    const Bytes rest = Bytes(buffer_).subspan(offset - start_);
    return rest.first(std::min<std::size_t>(size, rest.size()));
  }

 private:
  const platform::File& file_;
  std::uint64_t limit_;
  std::uint64_t start_ = 0;
  std::vector<std::byte> buffer_;
};

void Commits::scan(std::uint64_t limit, Trust trust) {
  Window window(file_, limit);
  std::size_t committed = frames_.size();
  for (Position next = end_;;) {
    cancellation_.check();
    const Bytes bytes = window.at(next.end, sizeof(FrameHeader));
    if (bytes.size() < sizeof(FrameHeader)) {
      break;
    }
    const auto header = load_element<FrameHeader>(bytes.data());
    if (header.checksum != header.checksum_after(next.chain) || header.size > limit) {
      break;
    }
    if (needs_newer_reader(header)) {
      fail_as_newer(name(), concat("a frame of type ", static_cast<std::uint32_t>(header.type),
                                   " for field ", header.field));
    }
    const std::uint64_t offset = round_up(next.end + sizeof(header), alignment_for(header.size));
    const Frame frame{header.type, header.field,    offset,
                      header.size, header.checksum, sums_.size()};
    const std::uint64_t sums_at = round_up(frame.offset + frame.size, kFrameAlignment);
    const std::uint64_t parts = ceil_div(frame.size, kPartBytes);
    const Bytes sums = window.at(sums_at, parts * sizeof(std::uint64_t));
    if (sums.size() < parts * sizeof(std::uint64_t) ||
        (frame.type == FrameType::kCommit && frame.size > 0)) {
      break;
    }
    next = {round_up(sums_at + sums.size(), kFrameAlignment), checksum(sums, frame.checksum)};
    for (std::size_t part = 0; part < parts; ++part) {
      sums_.push_back(load_element<std::uint64_t>(&sums[part * sizeof(std::uint64_t)]));
    }
    const bool is_trusted =
        trust == Trust::kDurable || (trust == Trust::kSalvage && holds_graph(frame.type));
    if (!is_trusted && !is_intact(window, frame)) {
      break;
    }
    if (frame.type == FrameType::kCommit) {
      if (frames_.size() > committed && frames_.back().type == FrameType::kOrigin) {
        read_origin(window, frames_.back(), next);
      }
      committed = frames_.size();
      scattered_bytes_ += next.end - end_.end < kLargeCommitBytes ? next.end - end_.end : 0;
      end_ = next;
    } else {
      frames_.push_back(frame);
    }
  }
  frames_.resize(committed);
}

Bytes Commits::read_parts(Window& window, const Frame& frame, std::uint64_t offset) const {
  cancellation_.check();
  const std::uint64_t size = std::min<std::uint64_t>(kBufferBytes, frame.size - offset);
  const Bytes bytes = window.at(frame.offset + offset, size);
  const std::uint64_t part = offset / kPartBytes;
  return size > 0 && bytes.size() == size &&
                 has_right_sums(bytes, &sums_[frame.first_sum + part], frame.checksum + part)
             ? bytes
             : Bytes();
}

bool Commits::is_intact(Window& window, const Frame& frame) const {
  for (std::uint64_t offset = 0; offset < frame.size; offset += kBufferBytes) {
    if (read_parts(window, frame, offset).empty()) {
      return false;
    }
  }
  return true;
}

void Commits::read_origin(Window& window, const Frame& frame, Position commit_end) {
  const Bytes old_end = read_parts(window, frame, 0);
  if (old_end.size() == sizeof(Position)) {
    origin_ = {load_element<Position>(old_end.data()), commit_end};
  }
}

void Commits::fail_at(const Frame& frame) const { fail_in_frame(name(), frame.type, frame.offset); }

bool Commits::change_a_field() const noexcept {
  return std::ranges::any_of(frames_, [](const Frame& frame) {
    return frame.type == FrameType::kSchema || frame.type == FrameType::kCodebook ||
           frame.type == FrameType::kDrop;
  });
}

std::vector<std::uint32_t> Commits::fields() const {
  std::set<std::uint32_t> numbers{0};
  for (const Frame& frame : frames_) {
    if (frame.type == FrameType::kDrop && frame.field != 0) {
      numbers.erase(frame.field);
    } else if (frame.type <= kLastFrameType) {
      numbers.insert(frame.field);
    }
  }
  return {numbers.begin(), numbers.end()};
}

bool Commits::has_in(std::uint32_t field, FrameType type) const {
  const bool is_own = belongs_to_field(type);
  for (const Frame& frame : std::views::reverse(frames_)) {
    if (frame.type == type && (!is_own || frame.field == field)) {
      return true;
    }
    if (frame.type == FrameType::kDrop && is_own && frame.field == field) {
      break;
    }
  }
  return false;
}

/// A position in the joined payloads of some frames.
class Commits::Cursor {
 public:
  Cursor(const Commits& commits, std::vector<const Frame*> frames)
      : commits_(commits), frames_(std::move(frames)), window_(commits.file_, commits.end_.end) {}

  [[nodiscard]] Bytes read() {
    if (index_ == frames_.size()) {
      return {};
    }
    const std::uint64_t lead = offset_ % kPartBytes;
    const Bytes bytes = commits_.read_parts(window_, *frames_[index_], offset_ - lead);
    if (bytes.empty()) {
      commits_.fail_at(*frames_[index_]);
    }
    advance(bytes.size() - lead);
    return bytes.subspan(lead);
  }

  [[nodiscard]] Unverified map(std::size_t unit, std::size_t most_units, bool verifies) {
    if (index_ == frames_.size() || frames_[index_]->size < kPartBytes) {
      return {};
    }
    const Frame& frame = *frames_[index_];
    const std::uint64_t size =
        std::min<std::uint64_t>((frame.size - offset_) / unit, most_units) * unit;
    platform::Mapping mapping = commits_.mapper_->map(frame.offset, frame.size, commits_.end_.end);
    if (mapping.bytes.empty() || size == 0) {
      return {};
    }
    if (!mapped_ || mapped_->bytes.data() != mapping.bytes.data()) {
      const std::span sums =
          std::span(commits_.sums_).subspan(frame.first_sum, ceil_div(frame.size, kPartBytes));
      mapped_ = std::make_shared<MappedPayload>(
          MappedPayload{.name = commits_.name(),
                        .type = frame.type,
                        .offset = frame.offset,
                        .bytes = mapping.bytes,
                        .seed = frame.checksum,
                        .sums = {sums.begin(), sums.end()},
                        .is_verified = std::vector<std::atomic<bool>>(sums.size()),
                        .reads_ahead = !verifies});
    }
    mapping.bytes = mapping.bytes.subspan(offset_, size);
    if (verifies) {
      parallel_for(ceil_div(size, kBufferBytes), thread_count(), commits_.cancellation_,
                   [&](std::size_t task, std::size_t /*worker*/) {
                     const Bytes rest = mapping.bytes.subspan(task * kBufferBytes);
                     mapped_->verify(rest.first(std::min(rest.size(), kBufferBytes)));
                   });
    }
    advance(size);
    return {std::move(mapping), std::bind_front(&MappedPayload::verify, mapped_)};
  }

 private:
  void advance(std::uint64_t size) {
    offset_ += size;
    if (offset_ == frames_[index_]->size) {
      ++index_;
      offset_ = 0;
    }
  }

  const Commits& commits_;
  std::vector<const Frame*> frames_;
  Window window_;
  std::shared_ptr<MappedPayload> mapped_;  ///< The last frame that was mapped.
  std::size_t index_ = 0;
  std::uint64_t offset_ = 0;
};

Payload Commits::read_in(std::uint32_t field, FrameType type) const {
  std::vector<const Frame*> chosen;
  std::uint64_t size = 0;
  for (const Frame& frame : frames_) {
    if (belongs_to_field(type) && frame.field != field) {
      continue;
    }
    if (supersedes(frame.type, type)) {
      chosen.clear();
      size = 0;
    }
    if (frame.type == type && frame.size > 0) {
      chosen.push_back(&frame);
      size += frame.size;
    }
  }
  const auto cursor = std::make_shared<Cursor>(*this, std::move(chosen));
  return {
      name(), size, [cursor] { return cursor->read(); },
      mapper_ != nullptr ? Payload::MappedSource(std::bind_front(&Cursor::map, cursor)) : nullptr};
}

void Commits::verify_rest() const {
  Window window(file_, end_.end);
  for (const Frame& frame : frames_) {
    if (!is_intact(window, frame)) {
      fail_at(frame);
    }
  }
}

}  // namespace nearfield::store
