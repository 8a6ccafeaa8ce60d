// What a reader gets from a collection's file, whatever its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/platform/mapping.h"

namespace nearfield::store {

using Bytes = std::span<const std::byte>;

/// See docs/reference/file-format.md.
enum class FrameType : std::uint32_t {
  kCommit = 1,
  kSchema = 2,
  kRecords = 3,
  kTombstones = 4,
  kUpdates = 5,
  kVectors = 6,
  kCodebook = 7,
  kCodes = 8,
  kFactors = 9,
  kGraph = 10,
  kEdges = 11,
  kRecall = 12,
  kCounts = 13,
  kDrop = 14,
  kModel = 15,
  kEmbedded = 16,
  kPostings = 17,
  kProperties = 18,
  kDroppedRows = 0x80000000,  ///< These two are optional.
  kOrigin = 0x80000001,
};
inline constexpr FrameType kLastFrameType = FrameType::kProperties;

/// Whether frames of this type belong to one field, and not to the whole collection.
[[nodiscard]] constexpr bool belongs_to_field(FrameType type) noexcept {
  using enum FrameType;
  return type != kCommit && type != kRecords && type != kTombstones && type != kUpdates &&
         type != kModel && type != kProperties && type != kDroppedRows && type != kOrigin;
}

/// From this number on, types of frame and keys of settings are *optional*: a release that does
/// not know one skips it.
inline constexpr std::uint32_t kFirstOptional = 1U << 31;

/// These throw kStorageError, naming the file.
[[noreturn]] void fail_as_damaged(const std::filesystem::path& name, std::string_view damage);
[[noreturn]] void fail_as_newer(const std::filesystem::path& name, std::string_view feature);

/// Mapped bytes whose checksums have not been compared yet.
struct Unverified {
  platform::Mapping mapping{};
  /// Must be given any of the bytes before they are used, and throws kStorageError unless those are
  /// intact. It is thread-safe, and compares each checksum only once.
  std::function<void(Bytes)> verify{};
};

/// The joined payloads of some frames, read from front to back. Every byte that it gives has been
/// verified, unless it is Unverified. Reading past the end is damage.
class Payload {
 public:
  /// Returns the next bytes, which last until the next call, or none at the end.
  using Source = std::function<Bytes()>;

  /// As `take_unverified`, or if it `verifies`, as `take_mapped`. It shares its position with the
  /// Source.
  using MappedSource =
      std::function<Unverified(std::size_t unit, std::size_t most_units, bool verifies)>;

  /// `name` must outlive the payload.
  Payload(const std::filesystem::path& name, std::uint64_t size, Source source,
          MappedSource mapped = {})
      : name_(&name), size_(size), source_(std::move(source)), mapped_(std::move(mapped)) {}

  /// The size of the whole, which the file is large enough for. For records it may be more.
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  [[nodiscard]] bool at_end();

  void read(std::span<std::byte> out);
  template <class T>
  [[nodiscard]] T read() {
    T value{};
    read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  /// Reads a 4-byte length and that much text into `text`.
  void read_text(std::string& text);

  /// If the file is mapped, and a large frame starts here or has only been taken from so far: takes
  /// as many whole units as it has left, up to `most_units`. Otherwise returns no bytes.
  [[nodiscard]] platform::Mapping take_mapped(std::size_t unit, std::size_t most_units) {
    return mapped_ && rest_.empty() ? mapped_(unit, most_units, true).mapping : platform::Mapping{};
  }
  /// As `take_mapped`, but reads none of the bytes.
  [[nodiscard]] Unverified take_unverified(std::size_t unit, std::size_t most_units) {
    return mapped_ && rest_.empty() ? mapped_(unit, most_units, false) : Unverified{};
  }
  [[nodiscard]] bool may_be_mapped() const noexcept { return mapped_ != nullptr; }

 private:
  const std::filesystem::path* name_;
  std::uint64_t size_;
  Source source_;
  MappedSource mapped_;
  Bytes rest_;
};

/// Consecutive commits of a file: all of them, or those after a reader's last one. `has` and `read`
/// give the frames of the whole collection and of field 0. For another field, see FieldChanges.
class Changes {
 public:
  Changes() = default;
  Changes(const Changes&) = delete;
  Changes& operator=(const Changes&) = delete;
  virtual ~Changes() = default;

  [[nodiscard]] virtual const std::filesystem::path& name() const noexcept = 0;
  /// Whether the file has format 1 or 2, which no later release extends.
  [[nodiscard]] virtual bool is_legacy() const noexcept { return false; }
  /// Whether they start with the first commit. If not, they have no schema and no codebook.
  [[nodiscard]] virtual bool is_whole() const noexcept = 0;
  /// Null, unless the reader's earlier commits are of a file that has since been compacted. Then
  /// these are the ascending rows that the reader has and the file lacks. The file's edges are of
  /// no use to that reader, and its codes may be of another codebook.
  [[nodiscard]] virtual const std::vector<std::uint32_t>* dropped_rows() const noexcept {
    return nullptr;
  }
  /// The reader's number for a row of the file. Every row number in a frame must pass through it.
  [[nodiscard]] std::uint32_t readers_row(std::uint32_t row) const noexcept;

  [[nodiscard]] virtual bool has(FrameType type) const = 0;
  /// The frames of a type that count: all, the last, or those after the last codebook or graph.
  [[nodiscard]] virtual Payload read(FrameType type) const = 0;

  /// The numbers of the fields that have frames, ascending. 0 is always among them.
  [[nodiscard]] virtual std::vector<std::uint32_t> fields() const { return {0}; }
  /// As `has` and `read`, for any field.
  [[nodiscard]] virtual bool has_in(std::uint32_t /*field*/, FrameType type) const {
    return has(type);
  }
  [[nodiscard]] virtual Payload read_in(std::uint32_t /*field*/, FrameType type) const {
    return read(type);
  }

  /// Looks for damage in the parts that `read` does not give.
  virtual void verify_rest() const = 0;

  [[noreturn]] void fail_as_damaged(std::string_view damage) const {
    store::fail_as_damaged(name(), damage);
  }
};

/// Shows the frames of one field as if they were those of field 0. `all` must outlive it.
class FieldChanges final : public Changes {
 public:
  FieldChanges(const Changes& all, std::uint32_t field) : all_(all), field_(field) {}

  [[nodiscard]] const std::filesystem::path& name() const noexcept override { return all_.name(); }
  [[nodiscard]] bool is_legacy() const noexcept override { return all_.is_legacy(); }
  [[nodiscard]] bool is_whole() const noexcept override { return all_.is_whole(); }
  [[nodiscard]] const std::vector<std::uint32_t>* dropped_rows() const noexcept override {
    return all_.dropped_rows();
  }
  [[nodiscard]] bool has(FrameType type) const override { return all_.has_in(field_, type); }
  [[nodiscard]] Payload read(FrameType type) const override { return all_.read_in(field_, type); }
  void verify_rest() const override { all_.verify_rest(); }

 private:
  const Changes& all_;
  std::uint32_t field_;
};

}  // namespace nearfield::store
