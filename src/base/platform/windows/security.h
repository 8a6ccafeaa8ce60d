// Who may use a file, as Windows states it: in access control lists (ACLs).
#pragma once

#include <windows.h>

#include <memory>

namespace nearfield::platform {

struct FreeLocal {
  void operator()(void* memory) const noexcept { LocalFree(memory); }
};
using SecurityDescriptor = std::unique_ptr<void, FreeLocal>;

/// A descriptor that gives access to this process's user alone. Returns null on failure, and
/// GetLastError says why.
[[nodiscard]] SecurityDescriptor private_security();

/// Gives `file` the ACL of `model` and, where permitted, its group and owner. If `limit` is not
/// null and its ACL differs, makes `file` private instead. Returns the system's error code.
[[nodiscard]] DWORD copy_security(HANDLE file, HANDLE model, HANDLE limit);

}  // namespace nearfield::platform
