// Qdrant's snapshots are the catalog's backups.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "server/catalog/backups.h"
#include "server/catalog/digest.h"
#include "server/catalog/names.h"
#include "server/qdrant/points/form_data.h"
#include "server/qdrant/points/handlers.h"
#include "server/qdrant/wire/envelope.h"
#include "server/qdrant/wire/json.h"
#include "store/files.h"
#include "store/head.h"

namespace nearfield::server::qdrant {
namespace {

using platform::File;

void write_backup(JsonWriter& json, const Backup& backup) {
  json.key("name").text(backup.name).key("size").whole(backup.bytes);
  if (backup.time) {
    json.key("creation_time").text(*backup.time);
  }
}

std::string create_snapshot(Catalog& catalog, const Request& request) {
  const Backup backup = create_backup(catalog, request.segments.front(), call_options(request));
  JsonWriter json;
  write_backup(json.begin_object(), backup);
  return json.key("checksum").text(sha256_of_file(backup.path)).end_object().take();
}

std::string list_snapshots(Catalog& catalog, const Request& request) {
  const std::string& name = request.segments.front();
  const std::vector<Backup> backups = list_backups(catalog, name);
  if (backups.empty() && !catalog.contains(name)) {
    static_cast<void>(catalog.open(name));  // It throws kNotFound.
  }
  JsonWriter json;
  json.begin_list();
  for (const Backup& backup : backups) {
    write_backup(json.begin_object(), backup);
    json.end_object();
  }
  return json.end_list().take();
}

Response download_snapshot(const Catalog& catalog, const Request& request) {
  const Backup backup = backup_named(catalog, request.segments.front(), request.segments.back());
  return {.content_type = "application/octet-stream",
          .file = backup.path,
          .headers = {{"Content-Disposition", "attachment; filename=\"" + backup.name + '"'}}};
}

std::string delete_snapshot(Catalog& catalog, const Request& request) {
  remove_backup(catalog, request.segments.front(), request.segments.back());
  return "true";
}

bool is_tar_archive(const File& file) {
  constexpr std::string_view kMagic = "ustar";
  constexpr std::uint64_t kMagicOffset = 257;
  std::array<char, kMagic.size()> found{};
  return file.read(kMagicOffset, std::as_writable_bytes(std::span(found))) == found.size() &&
         std::ranges::equal(found, kMagic);
}

void check_snapshot(const std::filesystem::path& path, std::optional<std::string_view> checksum,
                    const CallOptions& options) {
  const auto same_digit = [](char given, char digit) { return (given | 0x20) == digit; };
  if (checksum) {
    if (const std::string actual = sha256_of_file(path);
        !std::ranges::equal(*checksum, actual, same_digit)) {
      refuse("the snapshot's SHA-256 is ", actual, ", which is not the checksum that was given");
    }
  }
  const File file = store::open_existing(path, File::Access::kRead, "read");
  if (store::kind_of(file) != store::FileKind::kCollection) {
    refuse(is_tar_archive(file)
               ? "that is a Qdrant snapshot, which nearfield cannot read; recover it in Qdrant, "
                 "and copy the collection with `nearfield import`"
               : "that is not a snapshot of this server, or a file from `nearfield backup`");
  }
  try {
    static_cast<void>(Collection::check(path, options));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kStorageError) {
      refuse("the snapshot cannot be used: ", error.what());
    }
    throw;
  }
}

std::string upload_snapshot(Catalog& catalog, const Request& request) {
  const std::string name = catalog.resolve(request.segments.front());
  // A restored collection is no more open than its backup, so this one gets the permissions that
  // the collection should have.
  const std::optional<File> old = File::open(catalog.path_of(name), File::Access::kRead);
  const TemporaryPath snapshot(catalog.folder());
  const File file = File::create(snapshot.path(), /*is_private=*/old.has_value()).value();
  if (old) {
    file.copy_permissions(*old);
  }
  copy_form_part(request.upload, request.content_type, "snapshot", file);
  check_snapshot(snapshot.path(), request.parameter("checksum"), call_options(request));
  catalog.restore(name, snapshot.path(), call_options(request));
  return "true";
}

/// Only the last part of the location is used, as a name. Nothing is fetched.
std::string recover_snapshot(Catalog& catalog, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only({"location", "checksum", "priority", "api_key"});
  const Json location = body.at("location");
  const std::string_view url = location.text();
  const std::optional<Backup> backup = find_backup(catalog, url.substr(url.rfind('/') + 1));
  if (!backup) {
    location.refuse(
        "does not end with the name of one of this server's snapshots. nearfield fetches no URL, "
        "and reads no other file: send the file to /collections/NAME/snapshots/upload");
  }
  const std::optional<Json> checksum = body.find("checksum");
  check_snapshot(backup->path, checksum ? std::optional(checksum->text()) : std::nullopt,
                 call_options(request));
  catalog.restore(request.segments.front(), backup->path, call_options(request));
  return "true";
}

}  // namespace

void add_snapshot_routes(Routes& routes, Catalog& catalog) {
  using enum Verb;
  using enum Access;
  const auto add = [&](Verb verb, std::string_view pattern, Access access, CatalogHandler handler) {
    routes.push_back(route_to(verb, pattern, access, catalog, handler));
  };
  add(kGet, "/collections/{name}/snapshots", kRead, list_snapshots);
  add(kPost, "/collections/{name}/snapshots", kWrite, create_snapshot);
  add(kPut, "/collections/{name}/snapshots/recover", kWrite, recover_snapshot);
  add(kPost, "/collections/{name}/snapshots/upload", kWrite, upload_snapshot);
  routes.back().takes_upload = true;
  add(kDelete, "/collections/{name}/snapshots/{snapshot}", kWrite, delete_snapshot);
  routes.push_back({.verb = kGet,
                    .pattern = "/collections/{name}/snapshots/{snapshot}",
                    .access = kRead,
                    .handle = std::bind_front(download_snapshot, std::cref(catalog))});
}

}  // namespace nearfield::server::qdrant
