// Writes a whole collection to a path that this process does not have open.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "store/draft.h"

namespace nearfield::store {

/// What becomes of a file that is at the path already.
enum class Saving : std::uint8_t {
  kCreate,   ///< It stays, and nothing is written, unless it is empty.
  kSave,     ///< It is replaced. Throws kBusy if it has a writer.
  kBackup,   ///< As kSave, but a file that is no collection is refused.
  kRestore,  ///< As kBackup, but its writers take turns with this, and then follow the new file.
};

/// Puts a file with the commits that `fill` appends at `given`, whole or not at all. The file is
/// no more open than `source`, if that is given.
void save_file(const std::filesystem::path& given, Saving saving, const platform::File* source,
               Cancellation& cancellation, const std::function<void(Draft&)>& fill);

/// Removes a collection's file, durably, and returns whether there was one. It takes turns with the
/// file's writers, so that no compaction brings it back. Of a symbolic link, it removes the link.
bool remove_file(const std::filesystem::path& path, Cancellation& cancellation);
/// As `remove_file`, but gives the file another name in its folder. Returns false if it is missing,
/// or if that name is taken.
bool rename_file(const std::filesystem::path& path, const std::filesystem::path& new_path,
                 Cancellation& cancellation);

}  // namespace nearfield::store
