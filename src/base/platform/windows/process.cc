#include "base/platform/process.h"

#include <io.h>
#include <windows.h>

namespace nearfield::platform {

std::uint64_t process_id() noexcept { return GetCurrentProcessId(); }

bool on_fork(const ForkHandlers& /*handlers*/) noexcept { return false; }

void write_to_pipe(int descriptor, std::span<const std::byte> message) noexcept {
  // _write would translate line ends if the descriptor is in text mode.
  DWORD written = 0;
  WriteFile(reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)), message.data(),
            static_cast<DWORD>(message.size()), &written, nullptr);
}

}  // namespace nearfield::platform
