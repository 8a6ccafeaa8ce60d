// Backups of a catalog's collections, as FOLDER/snapshots/COLLECTION/NAME. Each is an ordinary
// collection's file, and outlasts the collection.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/catalog/catalog.h"

namespace nearfield::server {

struct Backup {
  std::string name{};
  std::filesystem::path path{};
  std::uint64_t bytes = 0;
  std::optional<std::string> time{};  ///< In UTC, as "2026-12-31T16:44:17", if its name has it.
};

/// In these, `collection` may be an alias. A backup is no more open than its collection's file.
Backup create_backup(Catalog& catalog, std::string_view collection, const CallOptions& options);
/// Sorted by name, which has the time.
[[nodiscard]] std::vector<Backup> list_backups(const Catalog& catalog, std::string_view collection);
/// Throws kNotFound if there is none, as does the next.
[[nodiscard]] Backup backup_named(const Catalog& catalog, std::string_view collection,
                                  std::string_view name);
void remove_backup(Catalog& catalog, std::string_view collection, std::string_view name);

/// Looks among the backups of all collections. Their names have a random part, and so differ.
[[nodiscard]] std::optional<Backup> find_backup(const Catalog& catalog, std::string_view name);

}  // namespace nearfield::server
