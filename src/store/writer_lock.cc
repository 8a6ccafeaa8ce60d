#include "store/writer_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>

#include "base/errors.h"

namespace nearfield::store {
namespace {

/// The open side files. A child that kept them would hold their locks after its parent's death.
std::set<int>& descriptors() {
  static std::set<int>& open = *new std::set<int>;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    for (const int descriptor : open) {
      close(descriptor);
    }
    open.clear();
  });
  return open;
}

/// Whether the path still leads to the open file.
bool leads_to(const std::filesystem::path& path, int descriptor) {
  struct stat held{};
  struct stat named{};
  return fstat(descriptor, &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace

WriterLock::WriterLock(const std::filesystem::path& path) : side_path_(path) {
  side_path_ += "-lock";
  const std::scoped_lock lock(fork_safe_mutex(&descriptors()));
  // Retry if the last holder removed the side file just after it was opened here.
  while (descriptor_ < 0) {
    const int descriptor =
        open(side_path_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    const int error = descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
    if (error == 0 && leads_to(side_path_, descriptor)) {
      descriptor_ = descriptor;
    } else if (descriptor >= 0) {
      close(descriptor);
    }
    if (error == EWOULDBLOCK) {
      fail(ErrorCode::kBusy, path,
           " already has a writer; close that writer, or open the file read-only");
    }
    if (error != 0) {
      fail(ErrorCode::kStorageError, "cannot write ", path, ": ",
           std::generic_category().message(error));
    }
  }
  descriptors().insert(descriptor_);
}

WriterLock::~WriterLock() {
  if (generation_ != fork_generation()) {
    return;
  }
  const std::scoped_lock lock(fork_safe_mutex(&descriptors()));
  // A side file that is not empty belongs to some other program, and stays.
  if (leads_to(side_path_, descriptor_) && lseek(descriptor_, 0, SEEK_END) == 0) {
    unlink(side_path_.c_str());
  }
  descriptors().erase(descriptor_);
  close(descriptor_);
}

}  // namespace nearfield::store
