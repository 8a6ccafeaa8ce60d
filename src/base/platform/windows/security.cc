#include "base/platform/windows/security.h"

#include <aclapi.h>
#include <sddl.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <string>

namespace nearfield::platform {
namespace {

struct Security {
  SecurityDescriptor descriptor;
  PACL acl = nullptr;  ///< Points into the descriptor. Null allows everything.
};

DWORD read_security(HANDLE file, Security& security) {
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  const DWORD error = GetSecurityInfo(
      file, SE_FILE_OBJECT,
      OWNER_SECURITY_INFORMATION | GROUP_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, nullptr,
      nullptr, &security.acl, nullptr, &descriptor);
  security.descriptor.reset(descriptor);
  return error;
}

bool are_equal(const ACL* left, const ACL* right) {
  if (left == nullptr || right == nullptr) {
    return left == right;
  }
  return left->AclSize == right->AclSize && std::memcmp(left, right, left->AclSize) == 0;
}

/// Sets parts of a file's security, through a second handle that has the right to. SetSecurityInfo
/// would merge in the folder's ACL, where this makes an exact copy.
DWORD write_security(HANDLE file, DWORD right, SECURITY_INFORMATION parts,
                     const SecurityDescriptor& descriptor) {
  const HANDLE reopened =
      ReOpenFile(file, right, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, 0);
  if (reopened == INVALID_HANDLE_VALUE) {
    return GetLastError();
  }
  const DWORD error =
      SetKernelObjectSecurity(reopened, parts, descriptor.get()) ? ERROR_SUCCESS : GetLastError();
  CloseHandle(reopened);
  return error;
}

}  // namespace

SecurityDescriptor private_security() {
  struct {
    TOKEN_USER token;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> sid;
  } user{};
  DWORD size = 0;
  wchar_t* sid = nullptr;
  if (!GetTokenInformation(GetCurrentProcessToken(), TokenUser, &user, sizeof(user), &size) ||
      !ConvertSidToStringSidW(user.token.User.Sid, &sid)) {
    return nullptr;
  }
  const std::unique_ptr<wchar_t, FreeLocal> owned_sid(sid);
  // An ACL that inherits nothing (P), and allows (A) full access (FA) to the user.
  const std::wstring text = L"D:P(A;;FA;;;" + std::wstring(sid) + L")";
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  ConvertStringSecurityDescriptorToSecurityDescriptorW(text.c_str(), SDDL_REVISION_1, &descriptor,
                                                       nullptr);
  return SecurityDescriptor(descriptor);
}

DWORD copy_security(HANDLE file, HANDLE model, HANDLE limit) {
  Security wanted;
  Security allowed;
  DWORD error = read_security(model, wanted);
  if (error == ERROR_SUCCESS && limit != nullptr) {
    error = read_security(limit, allowed);
  }
  if (error != ERROR_SUCCESS) {
    return error;
  }
  // ACLs name groups whose members are not known here, so two cannot be intersected.
  if (limit != nullptr && !are_equal(wanted.acl, allowed.acl)) {
    const SecurityDescriptor user_only = private_security();
    return user_only ? write_security(file, WRITE_DAC, DACL_SECURITY_INFORMATION, user_only)
                     : GetLastError();
  }
  error = write_security(file, WRITE_DAC, DACL_SECURITY_INFORMATION, wanted.descriptor);
  // Only a privileged process may give a file away.
  write_security(file, WRITE_OWNER, OWNER_SECURITY_INFORMATION | GROUP_SECURITY_INFORMATION,
                 wanted.descriptor);
  return error;
}

}  // namespace nearfield::platform
