#include "base/platform/host.h"

#include <windows.h>

#include <array>
#include <bit>

namespace nearfield::platform {
namespace {

std::optional<std::size_t> memory_status(DWORDLONG MEMORYSTATUSEX::* field) {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof(status);
  return GlobalMemoryStatusEx(&status) ? std::optional(status.*field) : std::nullopt;
}

}  // namespace

std::size_t allowed_cores() {
  // A mask covers one processor group, of at most 64. Only a mask that leaves some out is a limit.
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != present) {
    return std::popcount(allowed);
  }
  return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

std::optional<std::size_t> total_host_memory() {
  return memory_status(&MEMORYSTATUSEX::ullTotalPhys);
}

std::optional<std::size_t> allowed_memory() { return total_host_memory(); }

std::optional<std::size_t> available_host_memory() {
  return memory_status(&MEMORYSTATUSEX::ullAvailPhys);
}

bool is_on_network(const std::filesystem::path& path) noexcept {
  std::array<wchar_t, MAX_PATH + 1> root{};
  return GetVolumePathNameW(path.c_str(), root.data(), static_cast<DWORD>(root.size())) &&
         GetDriveTypeW(root.data()) == DRIVE_REMOTE;
}

std::optional<std::string> processor_name() {
  std::array<char, 256> name{};
  DWORD size = sizeof(name);
  const LSTATUS status =
      RegGetValueA(HKEY_LOCAL_MACHINE, R"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                   "ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &size);
  return status == ERROR_SUCCESS ? std::optional<std::string>(name.data()) : std::nullopt;
}

std::optional<std::string> processor_architecture() {
  SYSTEM_INFO system{};
  GetNativeSystemInfo(&system);
  switch (system.wProcessorArchitecture) {
    case PROCESSOR_ARCHITECTURE_AMD64:
      return "x86_64";
    case PROCESSOR_ARCHITECTURE_ARM64:
      return "aarch64";
    default:
      return std::nullopt;
  }
}

}  // namespace nearfield::platform
