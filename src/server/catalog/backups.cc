#include "server/catalog/backups.h"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <system_error>

#include "base/platform/file.h"
#include "server/catalog/names.h"
#include "server/http/message.h"
#include "store/frames.h"

namespace nearfield::server {
namespace {

constexpr std::string_view kBackupFolder = "snapshots";
constexpr std::string_view kBackupExtension = ".snapshot";
/// What a backup's name has before its extension: the time, and a random part.
constexpr std::string_view kBackupStamp = "YYYY-MM-DD-hh-mm-ss-rrrrrrrrrrrrrrrr";

std::filesystem::path backup_folder(const Catalog& catalog, std::string_view collection) {
  return file_in(catalog.folder() / kBackupFolder, catalog.resolve(collection));
}

/// The name needs no escapes in a URL or a header, so it has the collection's only if that is
/// plain.
std::string new_backup_name(std::string_view collection) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto midnight = std::chrono::floor<std::chrono::days>(now);
  const std::chrono::year_month_day day(midnight);
  const std::chrono::hh_mm_ss time(now - midnight);
  const bool is_plain = collection.size() <= 100 && std::ranges::all_of(collection, [](char c) {
                          return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
                                 (c >= 'A' && c <= 'Z') || c == '-' || c == '_' || c == '.';
                        });
  const auto two = std::setw(2);
  return concat(is_plain ? collection : "collection", '-', static_cast<int>(day.year()),
                std::setfill('0'), '-', two, static_cast<unsigned>(day.month()), '-', two,
                static_cast<unsigned>(day.day()), '-', two, time.hours().count(), '-', two,
                time.minutes().count(), '-', two, time.seconds().count(), '-', std::hex,
                std::setw(16), store::random_number(), kBackupExtension);
}

std::optional<std::string> time_in(std::string_view name) {
  const std::size_t tail = kBackupStamp.size() + kBackupExtension.size();
  if (name.size() < tail) {
    return std::nullopt;
  }
  constexpr std::string_view kForm = "0000-00-00T00:00:00";
  std::string time(name.substr(name.size() - tail, kForm.size()));
  for (std::size_t i = 0; i < kForm.size(); ++i) {
    if (kForm[i] == '0' ? time[i] < '0' || time[i] > '9' : time[i] != '-') {
      return std::nullopt;
    }
    time[i] = kForm[i] == '0' ? time[i] : kForm[i];
  }
  return time;
}

std::optional<Backup> backup_in(const std::filesystem::path& folder, std::string_view name) {
  if (!name.ends_with(kBackupExtension) || !has_file(folder, name)) {
    return std::nullopt;
  }
  const std::filesystem::path path = file_in(folder, name);
  std::error_code gone;
  const std::uint64_t bytes = std::filesystem::file_size(path, gone);
  return gone ? std::nullopt : std::optional(Backup{std::string(name), path, bytes, time_in(name)});
}

}  // namespace

Backup create_backup(Catalog& catalog, std::string_view collection, const CallOptions& options) {
  catalog.require_writable();
  const std::shared_ptr<Served> served = catalog.open(collection);
  const std::filesystem::path folder = backup_folder(catalog, served->name);
  const std::string name = new_backup_name(served->name);
  create_folder(folder);
  served->collection.backup(file_in(folder, name), options);
  return backup_named(catalog, served->name, name);
}

std::vector<Backup> list_backups(const Catalog& catalog, std::string_view collection) {
  std::vector<Backup> backups;
  const std::filesystem::path folder = backup_folder(catalog, collection);
  for (const std::string& name : names_in(folder, "")) {
    if (std::optional<Backup> backup = backup_in(folder, name)) {
      backups.push_back(*std::move(backup));
    }
  }
  return backups;
}

Backup backup_named(const Catalog& catalog, std::string_view collection, std::string_view name) {
  std::optional<Backup> backup = backup_in(backup_folder(catalog, collection), name);
  if (!backup) {
    throw HttpError(Status::kNotFound, "Not found: Snapshot ", name);
  }
  return *std::move(backup);
}

void remove_backup(Catalog& catalog, std::string_view collection, std::string_view name) {
  catalog.require_writable();
  const std::filesystem::path path = backup_named(catalog, collection, name).path;
  std::error_code error;
  if (std::filesystem::remove(path, error); error) {
    throw platform::FileError("remove", path, error);
  }
  platform::sync_folder(path.parent_path());
}

std::optional<Backup> find_backup(const Catalog& catalog, std::string_view name) {
  std::error_code none;
  for (const auto& folder :
       std::filesystem::directory_iterator(catalog.folder() / kBackupFolder, none)) {
    if (std::optional<Backup> backup = backup_in(folder.path(), name)) {
      return backup;
    }
  }
  return std::nullopt;
}

}  // namespace nearfield::server
