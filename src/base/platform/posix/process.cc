#include "base/platform/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

namespace nearfield::platform {

std::uint64_t process_id() noexcept { return getpid(); }

bool on_fork(const ForkHandlers& handlers) noexcept {
  return pthread_atfork(handlers.before, handlers.in_parent, handlers.in_child) == 0;
}

void write_to_pipe(int descriptor, std::span<const std::byte> message) noexcept {
  while (write(descriptor, message.data(), message.size()) < 0 && errno == EINTR) {
  }
}

}  // namespace nearfield::platform
