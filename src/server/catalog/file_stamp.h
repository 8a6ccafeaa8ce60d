#pragma once

#include <filesystem>
#include <optional>

#include "base/platform/file.h"
#include "store/head.h"

namespace nearfield::server {

/// Which collection a file held at one moment.
struct FileStamp {
  platform::FileId file{};
  std::optional<store::Head> head{};  ///< Only format 3 has one.

  [[nodiscard]] static std::optional<FileStamp> of(const std::filesystem::path& path) {
    const auto file = platform::File::open(path, platform::File::Access::kRead);
    if (!file) {
      return std::nullopt;
    }
    const bool has_head = store::kind_of(*file) == store::FileKind::kCollection;
    return FileStamp{file->id(), has_head ? std::optional(store::Head::read(*file)) : std::nullopt};
  }

  /// Whether only commits, compactions and restores lie between the two. An open collection follows
  /// those by itself.
  [[nodiscard]] bool continues(const FileStamp& earlier) const {
    if (!head || !earlier.head) {
      return !head && !earlier.head && file == earlier.file;
    }
    return head->identity.succeeds(earlier.head->identity) ||
           (file == earlier.file && head->identity == earlier.head->identity &&
            head->durable.end >= earlier.head->durable.end);
  }
};

}  // namespace nearfield::server
