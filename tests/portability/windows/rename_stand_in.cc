// Wine lacks the rename that replaces an open file (FileRenameInfoEx). This stand-in moves the open
// file aside first, which has the same result but is not atomic. Every other call goes to Wine, so
// a rename over a closed file takes the library's path for file systems such as FAT.
#include <windows.h>

#include <random>
#include <string>

using SetInformation = decltype(&SetFileInformationByHandle);

// The linker's --wrap gives these names to Wine's entry in the import table, and to its substitute.
extern "C" SetInformation __real___imp_SetFileInformationByHandle;
extern "C" SetInformation __wrap___imp_SetFileInformationByHandle;

namespace {

bool is_open(const std::wstring& path) {
  const HANDLE file =
      CreateFileW(path.c_str(), GENERIC_READ, 0, nullptr, OPEN_EXISTING, 0, nullptr);
  if (file == INVALID_HANDLE_VALUE) {
    return GetLastError() == ERROR_SHARING_VIOLATION;
  }
  CloseHandle(file);
  return false;
}

BOOL WINAPI set_information(HANDLE file, FILE_INFO_BY_HANDLE_CLASS kind, void* request,
                            DWORD size) {
  constexpr int kFileRenameInfoEx = 22;
  constexpr DWORD kFlags = FILE_RENAME_FLAG_REPLACE_IF_EXISTS | FILE_RENAME_FLAG_POSIX_SEMANTICS;
  const SetInformation wine = __real___imp_SetFileInformationByHandle;
  if (kind != kFileRenameInfoEx) {
    return wine(file, kind, request, size);
  }
  const auto& rename = *static_cast<const FILE_RENAME_INFO*>(request);
  const std::wstring target(rename.FileName, rename.FileNameLength / sizeof(wchar_t));
  if (rename.Flags != kFlags || !is_open(target)) {
    return wine(file, kind, request, size);
  }
  // Wine keeps a removed file's name until it is closed, so the name must be in another folder.
  std::wstring aside(MAX_PATH, L'\0');
  aside.resize(GetTempPathW(MAX_PATH, aside.data()));
  aside += L"nearfield-replaced-" + std::to_wstring(std::random_device()());
  return MoveFileExW(target.c_str(), aside.c_str(), 0) && DeleteFileW(aside.c_str()) &&
         wine(file, FileRenameInfo, request, size);
}

}  // namespace

SetInformation __wrap___imp_SetFileInformationByHandle = set_information;
