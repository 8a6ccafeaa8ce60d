#pragma once

#include <filesystem>
#include <string>

namespace nearfield::test {

/// A path for a file, in a temporary folder that is removed with this object.
class TemporaryFile {
 public:
  TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  /// `suffix` names a side file.
  [[nodiscard]] std::filesystem::path path(const std::string& suffix = "") const {
    return folder_ / ("index.bin" + suffix);
  }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] bool is_alone() const;
  [[nodiscard]] std::string read() const;
  void write(const std::string& bytes, const std::string& suffix = "") const;

 private:
  std::filesystem::path folder_;
};

}  // namespace nearfield::test
