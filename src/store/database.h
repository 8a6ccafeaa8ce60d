// Opening, locking and replacing a collection's file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "store/tables.h"
#include "store/writer_lock.h"

namespace nearfield::store {

using Reading = std::function<void(const Tables&)>;
using Writing = std::function<void(Tables&)>;

/// The one connection that writes a file. For one thread at a time.
class Writer {
 public:
  /// Opens the file, creating it with these settings if it is missing, or empty and without a log.
  /// Then calls `load`, and changes nothing if that throws.
  Writer(const std::filesystem::path& path, const Settings& settings, Cancellation& cancellation,
         const Reading& load);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// One transaction, which is on the disk when it returns, and has no effect if it throws.
  void write(Cancellation& cancellation, const Writing& work);

 private:
  void empty_log() noexcept;

  std::filesystem::path path_;
  WriterLock lock_;
  std::optional<Connection> connection_;
  Header header_;  ///< The header as of this writer's last commit.
};

/// Reads the last commit. Nothing stays open afterwards.
void read_database(const std::filesystem::path& path, Cancellation& cancellation,
                   const Reading& load);

/// Writes a new file that atomically replaces `path`. Throws kBusy if `path` has a writer.
void replace_database(const std::filesystem::path& path, const Settings& settings,
                      Cancellation& cancellation, const Writing& fill);

/// The size of the file and its side files.
[[nodiscard]] std::uint64_t database_bytes(const std::filesystem::path& path);

}  // namespace nearfield::store
