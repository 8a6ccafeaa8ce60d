#include "server/catalog/names.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ios>
#include <system_error>

#include "base/errors.h"
#include "base/platform/file.h"
#include "store/frames.h"

namespace nearfield::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReservedCharacters = R"(<>:"/\|?*)";
constexpr std::string_view kTemporaryPrefix = ".nearfield-temporary-";

/// Windows opens a device for these, in any folder and with any extension.
bool is_device_name(std::string_view name) {
  std::string stem(name.substr(0, name.find('.')));
  stem.erase(stem.find_last_not_of(' ') + 1);
  for (char& letter : stem) {
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  }
  if (stem.starts_with("COM") || stem.starts_with("LPT")) {
    constexpr std::array<std::string_view, 3> kSuperscripts{"\xC2\xB9", "\xC2\xB2", "\xC2\xB3"};
    const std::string_view port = std::string_view(stem).substr(3);
    return (port.size() == 1 && port[0] >= '0' && port[0] <= '9') ||
           std::ranges::count(kSuperscripts, port) > 0;
  }
  constexpr std::array<std::string_view, 6> kDevices{"CON", "PRN",    "AUX",
                                                     "NUL", "CONIN$", "CONOUT$"};
  return std::ranges::count(kDevices, stem) > 0;
}

std::vector<std::string> file_names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::u8string name = entry->path().filename().u8string();
    names.emplace_back(name.begin(), name.end());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw platform::FileError("list", folder, error);
  }
  return names;
}

}  // namespace

bool is_valid_name(std::string_view name) {
  const auto is_forbidden = [](char letter) {
    return static_cast<unsigned char>(letter) < ' ' ||
           kReservedCharacters.find(letter) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= kMaxNameBytes && name.front() != '.' &&
         name.back() != '.' && name.back() != ' ' && std::ranges::none_of(name, is_forbidden) &&
         simdjson::validate_utf8(name) && !is_device_name(name);
}

void check_name(std::string_view name) {
  if (!is_valid_name(name)) {
    refuse("that name cannot be a file's: use 1 to ", kMaxNameBytes,
           " bytes of UTF-8, no control character or any of ", kReservedCharacters,
           ", no dot at either end, no space at the end, and no device's name such as NUL");
  }
}

fs::path file_in(const fs::path& folder, std::string_view name, std::string_view extension) {
  check_name(name);
  std::u8string file(name.begin(), name.end());
  return folder / file.append(extension.begin(), extension.end());
}

bool has_file(const fs::path& folder, std::string_view name, std::string_view extension) {
  std::error_code unknown;
  return is_valid_name(name) && fs::is_regular_file(file_in(folder, name, extension), unknown);
}

std::vector<std::string> names_in(const fs::path& folder, std::string_view extension) {
  std::vector<std::string> names;
  for (const std::string& file : file_names_in(folder)) {
    std::string name = file.substr(0, file.size() - std::min(file.size(), extension.size()));
    if (file.ends_with(extension) && has_file(folder, name, extension)) {
      names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names);
  return names;
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(folder, error)) {
    return;
  }
  if (folder.has_relative_path()) {
    create_folder(folder.parent_path());
  }
  if (fs::create_directory(folder, error); error) {
    throw platform::FileError("create the folder", folder, error);
  }
  platform::sync_folder(folder.parent_path());
}

TemporaryPath::TemporaryPath(const fs::path& folder)
    : path_(folder / concat(kTemporaryPrefix, std::hex, store::random_number())) {
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const std::string& name : file_names_in(folder)) {
    std::error_code gone;
    if (name.starts_with(kTemporaryPrefix) &&
        fs::last_write_time(folder / name, gone) < yesterday) {
      platform::remove(folder / name);
    }
  }
}

TemporaryPath::~TemporaryPath() { platform::remove(path_); }

}  // namespace nearfield::server
