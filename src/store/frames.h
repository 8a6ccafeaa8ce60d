// The frames of format 3, and the chain of checksums that ties them into commits. See
// docs/reference/file-format.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/platform/file.h"
#include "store/changes.h"

namespace nearfield::store {

/// A place between two commits.
struct Position {
  std::uint64_t end = 0;    ///< The offset of the next frame.
  std::uint64_t chain = 0;  ///< A checksum of everything before it.

  friend bool operator==(const Position&, const Position&) = default;
};

/// Ties a compacted file to the one that it has replaced.
struct Origin {
  Position old_end;  ///< The end of that file.
  Position new_end;  ///< The place in this one that has the same records.
};

/// A smaller commit is *scattered*: many such make a file slow to open, and are not worth mapping.
inline constexpr std::uint64_t kLargeCommitBytes = std::uint64_t{256} << 10;

[[nodiscard]] std::uint64_t checksum(Bytes bytes, std::uint64_t seed);
[[nodiscard]] std::uint64_t random_number();

template <class T>
[[nodiscard]] Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// Whether the file has a commit that ends at `position`, and so all those that led to it.
[[nodiscard]] bool has_commit(const platform::File& file, Position position);

/// Writes the frames of one commit, through a buffer.
class FrameWriter {
 public:
  FrameWriter(const platform::File& file, Position start, Cancellation& cancellation)
      : file_(file), cancellation_(cancellation), flushed_(start.end), chain_(start.chain) {}

  /// Syncs after every so many bytes. The syncs of other files may have to wait for what is left.
  void sync_every(std::uint64_t bytes) noexcept { sync_step_ = bytes; }

  /// Gives this number to further frames, if they belong to a field. It starts as 0.
  void set_field(std::uint32_t field) noexcept { field_ = field; }

  /// Starts a frame, which ends once `size` bytes have been written to it.
  void begin(FrameType type, std::uint64_t size);
  void write(Bytes bytes);
  /// Writes a 4-byte length and the text.
  void write_text(std::string_view text);

  void add(FrameType type, Bytes payload) {
    begin(type, payload.size());
    write(payload);
  }

  /// Writes the commit frame and all that is buffered. Does not sync.
  [[nodiscard]] Position commit();

 private:
  void end_frame();
  void pad_to(std::uint64_t alignment);
  void flush();

  const platform::File& file_;
  Cancellation& cancellation_;
  std::uint64_t nonce_ = random_number();
  std::uint32_t field_ = 0;
  std::uint64_t flushed_;  ///< The offset in the file at which the buffer starts.
  std::uint64_t sync_step_ = UINT64_MAX;
  std::vector<std::byte> buffer_;
  std::uint64_t chain_;     ///< Within a frame, that frame's checksum.
  std::uint64_t left_ = 0;  ///< The bytes that the frame still lacks.
  std::size_t unsummed_ =
      0;  ///< The payload's bytes at the buffer's end that have no checksum yet.
  std::vector<std::uint64_t> sums_;
};

/// Maps parts of a file, with few mappings.
class Mapper {
 public:
  Mapper(std::filesystem::path path, platform::FileId id) : path_(std::move(path)), id_(id) {}

  [[nodiscard]] platform::FileId id() const noexcept { return id_; }

  /// Returns no bytes if the file has lost its name. A new mapping reaches at least to `limit`.
  [[nodiscard]] platform::Mapping map(std::uint64_t offset, std::uint64_t size,
                                      std::uint64_t limit);

 private:
  std::filesystem::path path_;
  platform::FileId id_;
  std::uint64_t start_ = 0;
  platform::Mapping last_;
};

/// Finds the whole commits that follow a position, and reads their frames.
class Commits final : public Changes {
 public:
  /// How much of a commit `scan` verifies before it takes it.
  enum class Trust : std::uint8_t {
    kDurable,   ///< Only the chain. Payloads are verified when they are read.
    kUnsynced,  ///< Everything, since a crash may have torn any part.
    kSalvage,   ///< Everything but graphs, which can be rebuilt.
  };

  /// Has no commits until `scan`. `is_whole` says that `start` is before the file's first frame.
  /// With a `mapper`, payloads may be mapped.
  Commits(const platform::File& file, Position start, bool is_whole, Cancellation& cancellation,
          Mapper* mapper = nullptr)
      : file_(file),
        cancellation_(cancellation),
        mapper_(mapper),
        is_whole_(is_whole),
        end_(start) {}

  /// Takes further commits, until one is not whole or does not end by the offset `limit`.
  void scan(std::uint64_t limit, Trust trust);
  [[nodiscard]] Position end() const noexcept { return end_; }
  [[nodiscard]] std::uint64_t scattered_bytes() const noexcept { return scattered_bytes_; }
  /// What the last origin frame says, if there is one.
  [[nodiscard]] const std::optional<Origin>& origin() const noexcept { return origin_; }
  /// `rows` must outlive this.
  void set_dropped_rows(const std::vector<std::uint32_t>* rows) noexcept { dropped_rows_ = rows; }
  /// Whether they change a field's settings or codebook, so that a reader has to start again.
  [[nodiscard]] bool change_a_field() const noexcept;

  [[nodiscard]] const std::filesystem::path& name() const noexcept override { return file_.name(); }
  [[nodiscard]] bool is_whole() const noexcept override { return is_whole_; }
  [[nodiscard]] const std::vector<std::uint32_t>* dropped_rows() const noexcept override {
    return dropped_rows_;
  }
  [[nodiscard]] bool has(FrameType type) const override { return has_in(0, type); }
  [[nodiscard]] Payload read(FrameType type) const override { return read_in(0, type); }
  [[nodiscard]] std::vector<std::uint32_t> fields() const override;
  [[nodiscard]] bool has_in(std::uint32_t field, FrameType type) const override;
  [[nodiscard]] Payload read_in(std::uint32_t field, FrameType type) const override;
  void verify_rest() const override;

 private:
  struct Frame {
    FrameType type;
    std::uint32_t field;
    std::uint64_t offset;  ///< Of its payload.
    std::uint64_t size;
    std::uint64_t checksum;
    std::size_t first_sum;  ///< In `sums_`.
  };
  class Window;
  class Cursor;

  /// The payload's next few parts from `offset` on, or no bytes if a checksum is wrong.
  [[nodiscard]] Bytes read_parts(Window& window, const Frame& frame, std::uint64_t offset) const;
  [[nodiscard]] bool is_intact(Window& window, const Frame& frame) const;
  /// Sets `origin_` from an origin frame, unless its payload is damaged.
  void read_origin(Window& window, const Frame& frame, Position commit_end);
  [[noreturn]] void fail_at(const Frame& frame) const;

  const platform::File& file_;
  Cancellation& cancellation_;
  Mapper* mapper_;
  bool is_whole_;
  Position end_;
  std::uint64_t scattered_bytes_ = 0;
  std::optional<Origin> origin_;
  const std::vector<std::uint32_t>* dropped_rows_ = nullptr;
  std::vector<Frame> frames_;
  std::vector<std::uint64_t> sums_;
};

}  // namespace nearfield::store
