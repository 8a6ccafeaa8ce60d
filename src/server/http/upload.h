#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/platform/file.h"

namespace nearfield::server {

/// A hidden, temporary file that takes a request's body. It is removed on destruction.
class Upload {
 public:
  explicit Upload(const std::filesystem::path& folder);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  /// Removes the uploads of servers that were killed, and leaves those of any that still run.
  static void remove_abandoned(const std::filesystem::path& folder);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return file_.name(); }
  void append(std::string_view bytes);

 private:
  platform::File file_;
  std::uint64_t size_ = 0;
};

}  // namespace nearfield::server
