// The names that clients give to collections, aliases and snapshots, and the files that they mean.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield::server {

/// Leaves room for an extension in a file name of 255 bytes.
inline constexpr std::size_t kMaxNameBytes = 240;

/// Whether it is the name of a plain, visible file on every system. No such name leaves its folder.
[[nodiscard]] bool is_valid_name(std::string_view name);
/// Throws kInvalidArgument, with the rules, unless the name is valid.
void check_name(std::string_view name);

/// The file of a valid name.
[[nodiscard]] std::filesystem::path file_in(const std::filesystem::path& folder,
                                            std::string_view name, std::string_view extension = "");
/// Whether the name is valid, and has a regular file.
[[nodiscard]] bool has_file(const std::filesystem::path& folder, std::string_view name,
                            std::string_view extension = "");
/// The names for which `has_file` holds, sorted. A missing folder has none.
[[nodiscard]] std::vector<std::string> names_in(const std::filesystem::path& folder,
                                                std::string_view extension);

/// Creates a folder and its missing parents, durably.
void create_folder(const std::filesystem::path& folder);

/// A hidden name in a folder, for a file that is not finished. The file is removed with it.
class TemporaryPath {
 public:
  /// Also removes the temporary files that a crash left there over a day ago.
  explicit TemporaryPath(const std::filesystem::path& folder);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace nearfield::server
