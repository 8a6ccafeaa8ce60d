// The dashboard's page, and what it shows of the server and of a collection.

#include <algorithm>
#include <random>
#include <variant>

#include "dashboard_page.h"
#include "nearfield/devices.h"
#include "nearfield/stats.h"
#include "server/qdrant/wire/json.h"
#include "server/status/dashboard_search.h"
#include "server/status/status.h"

namespace nearfield::server {
namespace {

using qdrant::JsonWriter;

/// The browser runs only the script and the style that carry the response's nonce.
Response dashboard_page(const Request& /*request*/) {
  constexpr std::string_view kMark = "{{nonce}}";
  std::random_device random;
  const std::string nonce = concat(std::hex, random(), random(), random(), random());
  std::string page(kDashboardPage);
  for (auto at = page.find(kMark); at != std::string::npos; at = page.find(kMark, at)) {
    page.replace(at, kMark.size(), nonce);
  }
  const std::string policy =
      concat("default-src 'none'; script-src 'nonce-", nonce, "'; style-src 'nonce-", nonce,
             "'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; ",
             "frame-ancestors 'none'; require-trusted-types-for 'script'");
  return {.content_type = "text/html; charset=utf-8",
          .body = std::move(page),
          .headers = {{"Content-Security-Policy", policy}, {"Cache-Control", "no-store"}}};
}

void write_size_or_null(JsonWriter& json, std::optional<std::size_t> size) {
  size ? json.whole(*size) : json.null();
}

/// Every GPU, and the CPU. A software driver is listed after the CPU, and is left out.
void write_devices(JsonWriter& json) {
  const std::vector<MemoryStats> memory = stats().memory;
  json.begin_list();
  for (const DeviceInfo& device : devices()) {
    const auto held = std::ranges::find(memory, device.id, &MemoryStats::device);
    json.begin_object().key("id").text(device.id).key("name").text(device.name);
    json.key("held").whole(held == memory.end() ? 0 : held->total);
    write_size_or_null(json.key("total"), device.total_memory);
    write_size_or_null(json.key("free"), device.free_memory);
    json.end_object();
    if (device.id == "cpu") {
      break;
    }
  }
  json.end_list();
}

/// Opens no collection, so only those that are open have a count of records.
Response dashboard_overview(const Catalog& catalog) {
  std::map<std::string, std::optional<std::size_t>> sizes;
  for (const std::shared_ptr<Served>& served : catalog.opened()) {
    sizes[served->name] = served->last_known_size();
  }
  JsonWriter json;
  json.begin_object().key("version").text(version()).key("collections").begin_list();
  for (const std::string& name : catalog.names()) {
    write_size_or_null(json.begin_object().key("name").text(name).key("records"), sizes[name]);
    json.end_object();
  }
  write_devices(json.end_list().key("devices"));
  return {.body = json.end_object().take()};
}

/// A field's kind, and its settings in words.
struct FieldSummary {
  using Words = std::pair<std::string_view, std::string>;

  template <class VectorField>
  static std::string of_vectors(const VectorField& field) {
    return concat(field.dim ? concat(*field.dim, " dimensions, ") : "", to_string(field.metric),
                  ", ", to_string(field.storage));
  }

  Words operator()(const Dense& field) const {
    const bool is_flat = field.index == IndexChoice(Index::kFlat);
    return {"dense", of_vectors(field) + (is_flat ? ", flat" : ", hnsw")};
  }
  Words operator()(const Multi& field) const { return {"multi", "multi, " + of_vectors(field)}; }
  Words operator()(const Sparse& field) const {
    return {"sparse", field.idf ? "sparse, with IDF" : "sparse"};
  }
  Words operator()(const Text& field) const { return {"text", "keywords of " + field.key}; }
};

Response dashboard_collection(const Collection& collection) {
  const CollectionInfo info = collection.info();
  JsonWriter json;
  json.begin_object().key("records").whole(info.records).key("file_bytes").whole(info.file_bytes);
  json.key("device").text(info.device).key("fields").begin_list();
  for (const auto& [name, field] : info.fields) {
    const auto [kind, summary] = std::visit(FieldSummary(), field);
    json.begin_object().key("name").text(name).key("kind").text(kind);
    json.key("summary").text(summary).end_object();
  }
  return {.body = json.end_list().end_object().take()};
}

}  // namespace

void add_dashboard_routes(Routes& routes, Catalog& catalog) {
  routes.push_back({.pattern = "/dashboard", .access = Access::kPublic, .handle = dashboard_page});
  routes.push_back({.pattern = "/dashboard/api/overview",
                    .access = Access::kRead,
                    .handle = [&catalog](const Request&) { return dashboard_overview(catalog); }});
  routes.push_back({.pattern = "/dashboard/api/collections/{name}",
                    .access = Access::kRead,
                    .handle = [&catalog](const Request& request) {
                      return dashboard_collection(catalog.open(request.segments[0])->collection);
                    }});
  routes.push_back({.verb = Verb::kPost,
                    .pattern = "/dashboard/api/collections/{name}/search",
                    .access = Access::kRead,
                    .handle = [&catalog](const Request& request) {
                      return dashboard_search(*catalog.open(request.segments[0]), request);
                    }});
}

}  // namespace nearfield::server
