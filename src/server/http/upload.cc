#include "server/http/upload.h"

#include <random>
#include <span>
#include <string>

#include "base/errors.h"
#include "base/log.h"

namespace nearfield::server {
namespace {

constexpr std::string_view kUploadPrefix = ".nearfield-upload-";
/// A byte that is locked while an upload is in use. No collection locks this one.
constexpr std::uint64_t kUploadLockByte = std::uint64_t{1} << 60;

platform::File create_upload_file(const std::filesystem::path& folder) {
  while (true) {
    const std::filesystem::path path = folder / concat(kUploadPrefix, std::random_device()());
    std::optional<platform::File> file = platform::File::create(path, /*is_private=*/true);
    if (file && file->try_lock(kUploadLockByte, platform::LockMode::kExclusive)) {
      return *std::move(file);
    }
  }
}

}  // namespace

Upload::Upload(const std::filesystem::path& folder) : file_(create_upload_file(folder)) {}

Upload::~Upload() { platform::remove(path()); }

void Upload::remove_abandoned(const std::filesystem::path& folder) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (!path.filename().string().starts_with(kUploadPrefix)) {
      continue;
    }
    try {
      const auto file = platform::File::open(path, platform::File::Access::kRead);
      if (file && !file->is_locked(kUploadLockByte)) {
        platform::remove(path);
      }
    } catch (const platform::FileError& error) {  // It may be another user's.
      write_log(LogLevel::kWarning, error.what());
    }
  }
}

void Upload::append(std::string_view bytes) {
  file_.write(size_, std::as_bytes(std::span(bytes)));
  size_ += bytes.size();
}

}  // namespace nearfield::server
