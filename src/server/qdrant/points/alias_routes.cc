#include <optional>
#include <string>

#include "server/qdrant/points/handlers.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {
namespace {

std::string describe_aliases(const Aliases& aliases) {
  JsonWriter json;
  json.begin_object().key("aliases").begin_list();
  for (const auto& [alias, name] : aliases) {
    json.begin_object().key("alias_name").text(alias).key("collection_name").text(name);
    json.end_object();
  }
  return json.end_list().end_object().take();
}

std::string list_aliases(Catalog& catalog, const Request& /*request*/) {
  return describe_aliases(catalog.aliases());
}

std::string list_collection_aliases(Catalog& catalog, const Request& request) {
  Aliases aliases = catalog.aliases();
  std::erase_if(aliases, [&](const auto& alias) { return alias.second != request.segments[0]; });
  return describe_aliases(aliases);
}

void apply_alias_action(const Json& action, Aliases& aliases) {
  action.allow_only({"create_alias", "delete_alias", "rename_alias"});
  const auto created = action.find("create_alias");
  const auto deleted = action.find("delete_alias");
  const auto renamed = action.find("rename_alias");
  if ((created ? 1 : 0) + (deleted ? 1 : 0) + (renamed ? 1 : 0) != 1) {
    action.refuse("must have just one of create_alias, delete_alias and rename_alias");
  }
  const auto name_at = [](const Json& object, std::string_view key) {
    return std::string(object.at(key).text());
  };
  if (created) {
    aliases[name_at(*created, "alias_name")] = name_at(*created, "collection_name");
  } else if (deleted) {
    aliases.erase(name_at(*deleted, "alias_name"));
  } else {
    const std::string old_name = name_at(*renamed, "old_alias_name");
    const auto old = aliases.extract(old_name);
    if (!old) {
      throw HttpError(Status::kNotFound, "Not found: Alias ", old_name, " does not exist");
    }
    aliases[name_at(*renamed, "new_alias_name")] = old.mapped();
  }
}

std::string change_aliases(Catalog& catalog, const Request& request) {
  const JsonDocument document(request.body);
  const std::vector<Json> actions = document.root().at("actions").items();
  catalog.change_aliases([&](Aliases& aliases) {
    for (const Json& action : actions) {
      apply_alias_action(action, aliases);
    }
  });
  return "true";
}

}  // namespace

void add_alias_routes(Routes& routes, Catalog& catalog) {
  using enum Verb;
  using enum Access;
  routes.push_back(route_to(kGet, "/aliases", kRead, catalog, list_aliases));
  routes.push_back(
      route_to(kGet, "/collections/{name}/aliases", kRead, catalog, list_collection_aliases));
  routes.push_back(route_to(kPost, "/collections/aliases", kWrite, catalog, change_aliases));
}

}  // namespace nearfield::server::qdrant
