#include "support/temporary.h"

#include <fstream>
#include <iterator>
#include <random>
#include <system_error>

namespace nearfield::test {

namespace fs = std::filesystem;

TemporaryFile::TemporaryFile() {
  const fs::path parent = fs::canonical(fs::temp_directory_path());
  do {
    folder_ = parent / ("nearfield-test-" + std::to_string(std::random_device()()));
  } while (!fs::create_directory(folder_));
  fs::permissions(folder_, fs::perms::owner_all);
}

TemporaryFile::~TemporaryFile() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

bool TemporaryFile::is_alone() const {
  return std::distance(fs::directory_iterator(folder_), {}) == 1;
}

std::string TemporaryFile::read() const {
  std::string bytes(fs::file_size(path()), '\0');
  std::ifstream(path(), std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void TemporaryFile::write(const std::string& bytes, const std::string& suffix) const {
  std::ofstream(path(suffix), std::ios::binary) << bytes;
}

}  // namespace nearfield::test
