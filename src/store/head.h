// The first three pages of format 3: the header, and the two slots that name the last durable
// commit. See docs/reference/file-format.md.
#pragma once

#include <cstdint>
#include <filesystem>

#include "store/frames.h"

namespace nearfield::store {

/// What a file's first bytes say that it is.
enum class FileKind : std::uint8_t { kEmpty, kCollection, kLegacy, kForeign };

[[nodiscard]] FileKind kind_of(const platform::File& file);

/// Which collection a file holds, and how often its file has been replaced.
struct Identity {
  std::uint64_t id = 0;
  std::uint64_t generation = 0;

  [[nodiscard]] Identity successor() const noexcept { return {id, generation + 1}; }
  [[nodiscard]] bool succeeds(const Identity& earlier) const noexcept {
    return id == earlier.id && generation > earlier.generation;
  }
  friend bool operator==(const Identity&, const Identity&) = default;
};

/// Both throw kStorageError if the file is damaged, or has a newer format.
[[nodiscard]] Identity read_identity(const platform::File& file);

struct Head {
  [[nodiscard]] static Head read(const platform::File& file);

  /// Names a commit that has been synced, in the older slot.
  void advance(const platform::File& file, Position commit);

  Identity identity{};
  Position durable{};  ///< What the newer slot names.
  unsigned older_slot = 0;
};

/// The byte of its folder that the writers of a collection mark. A writer's presence lock stays
/// behind on a file that another has replaced, until its next call.
[[nodiscard]] std::uint64_t writers_mark(const std::filesystem::path& path,
                                         const Identity& identity);
/// Whether the collection in `file`, if it can be read, has such a mark.
[[nodiscard]] bool has_writers_mark(const platform::File& file);

/// The position before the first frame.
[[nodiscard]] Position start_of(const Identity& identity);

/// Gives an empty file its header, and returns its head, which names no commit yet.
[[nodiscard]] Head start_file(const platform::File& file, const Identity& identity);

}  // namespace nearfield::store
