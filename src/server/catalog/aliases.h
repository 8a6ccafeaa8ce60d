// The file that has a folder's aliases: a line for each, with a tab before its collection's name.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace nearfield::server {

/// The name of each alias's collection, by the alias.
using Aliases = std::map<std::string, std::string, std::less<>>;

/// Throws kStorageError if the file is damaged.
[[nodiscard]] Aliases read_aliases(const std::filesystem::path& folder);

/// Reads, changes and replaces the file, atomically and durably, in turn with other processes. All
/// names must be valid.
void rewrite_aliases(const std::filesystem::path& folder,
                     const std::function<void(Aliases&)>& change);

/// Makes the aliases of a collection lead to another name or, without one, removes them.
void redirect_aliases(const std::filesystem::path& folder, std::string_view name,
                      std::optional<std::string_view> new_name);

}  // namespace nearfield::server
