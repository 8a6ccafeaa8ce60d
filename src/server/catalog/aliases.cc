#include "server/catalog/aliases.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/errors.h"
#include "server/catalog/names.h"
#include "store/files.h"

namespace nearfield::server {
namespace {

constexpr std::string_view kAliasFile = "aliases.tsv";
constexpr std::uint64_t kMaxAliasFileBytes = std::uint64_t{16} << 20;

}  // namespace

Aliases read_aliases(const std::filesystem::path& folder) {
  const auto file = platform::File::open(folder / kAliasFile, platform::File::Access::kRead);
  if (!file) {
    return {};
  }
  if (file->size() > kMaxAliasFileBytes) {
    fail(ErrorCode::kStorageError, file->name(), " is larger than ", kMaxAliasFileBytes, " bytes");
  }
  std::string text(file->size(), '\0');
  text.resize(file->read(0, std::as_writable_bytes(std::span(text))));

  Aliases aliases;
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    if (line.empty()) {
      continue;
    }
    const std::string_view alias = line.substr(0, line.find('\t'));
    const std::string_view name = line.substr(std::min(alias.size() + 1, line.size()));
    if (!is_valid_name(alias) || !is_valid_name(name)) {
      fail(ErrorCode::kStorageError, "line ", number, " of ", file->name(),
           " is not an alias, a tab and a collection's name; mend or remove that line");
    }
    aliases.insert_or_assign(std::string(alias), std::string(name));
  }
  return aliases;
}

void rewrite_aliases(const std::filesystem::path& folder,
                     const std::function<void(Aliases&)>& change) {
  store::ReplacementFile file(folder / kAliasFile);  // Others wait here, so it comes first.
  Aliases aliases = read_aliases(folder);
  change(aliases);
  std::string text;
  for (const auto& [alias, name] : aliases) {
    text.append(alias).append("\t").append(name).append("\n");
  }
  if (text.size() > kMaxAliasFileBytes) {
    refuse("the aliases would take more than ", kMaxAliasFileBytes, " bytes; delete some");
  }
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

void redirect_aliases(const std::filesystem::path& folder, std::string_view name,
                      std::optional<std::string_view> new_name) {
  const auto leads_to_it = [&](const auto& alias) { return alias.second == name; };
  if (std::ranges::none_of(read_aliases(folder), leads_to_it)) {
    return;
  }
  rewrite_aliases(folder, [&](Aliases& aliases) {
    for (auto& alias : aliases) {
      alias.second = new_name && leads_to_it(alias) ? *new_name : alias.second;
    }
    std::erase_if(aliases, leads_to_it);
  });
}

}  // namespace nearfield::server
