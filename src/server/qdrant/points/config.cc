#include "server/qdrant/points/config.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "server/qdrant/points/schema.h"

namespace nearfield::server::qdrant {
namespace {

const Members& default_sections() {
  static const Members sections{
      {"params", R"({"shard_number":1,"replication_factor":1,"write_consistency_factor":1,)"
                 R"("on_disk_payload":true})"},
      {"hnsw_config", R"({"m":16,"ef_construct":100,"full_scan_threshold":10000,)"
                      R"("max_indexing_threads":0,"on_disk":false})"},
      {"optimizers_config",
       R"({"deleted_threshold":0.2,"vacuum_min_vector_number":1000,"default_segment_number":0,)"
       R"("indexing_threshold":10000,"flush_interval_sec":5})"},
      {"wal_config", R"({"wal_capacity_mb":32,"wal_segments_ahead":0,"wal_retain_closed":1})"}};
  return sections;
}

std::uint64_t whole_at(const Members& members, const std::string& key) {
  const JsonDocument document(members.at(key));
  return Json(document.root().element(), concat("the stored setting \"", key, '"')).whole();
}

}  // namespace

std::string field_name_for(std::string_view vector, const Field& field) {
  if (vector == kUnnamedMultiField || (vector.empty() && std::holds_alternative<Sparse>(field))) {
    refuse('"', vector, "\" cannot be the name of that vector; choose another");
  }
  return std::string(vector.empty() && std::holds_alternative<Multi>(field) ? kUnnamedMultiField
                                                                            : vector);
}

Config::Config(const Json& request) : stored_{{"from_client", "true"}} {
  Members params;
  merge_options(params, request);
  std::erase_if(params, [](const auto& member) {
    const std::string& name = member.first;
    return name.ends_with("_config") || name.ends_with("vectors") || name == "metadata";
  });
  set_section("params", params);
  update(request);
}

Config::Config(const Properties& properties) : stored_(members_at(properties, kConfigProperty)) {}

void Config::set_section(std::string_view name, const Members& members) {
  stored_[std::string(name)] = json_of(members);
}

Members Config::section_or_defaults(std::string_view name) const {
  Members members = section(name);
  members.merge(members_at(default_sections(), name));
  return members;
}

void Config::update(const Json& request) {
  for (const std::string_view name : {"params", "hnsw_config", "optimizers_config", "wal_config"}) {
    if (const auto changes = request.find(name)) {
      Members members = section(name);
      merge_options(members, *changes);
      set_section(name, members);
    }
  }
  if (const auto quantization = request.find("quantization_config")) {
    Members members;
    if (quantization->is_object()) {
      merge_options(members, *quantization);
    }
    set_section("quantization_config", members);
  }
  if (const auto changes = request.find("metadata")) {
    Members metadata = section("metadata");
    for (const auto& [key, value] : changes->members()) {
      metadata.erase(std::string(key));
    }
    metadata.merge(members_of(*changes));
    set_section("metadata", metadata);
  }
}

Members Config::vector(std::string_view name) const { return members_at(section("vectors"), name); }

void Config::update_vector(std::string_view name, const Json& options) {
  Members vectors = section("vectors");
  Members own = members_at(vectors, name);
  merge_options(own, options);
  vectors[std::string(name)] = json_of(own);
  set_section("vectors", vectors);
}

void Config::remove_vector(std::string_view name) {
  Members vectors = section("vectors");
  vectors.erase(std::string(name));
  set_section("vectors", vectors);
}

// f16 holds every uint8 exactly. Of Qdrant's quantizations only the scalar one is followed, with
// originals to rerank by: the others lose recall, which only options of each search win back.
Field Config::field_for(std::string_view vector_name) const {
  const Members own = vector(vector_name);
  if (!own.contains("size")) {
    return Sparse{.idf = has_text(own, "modifier", "idf")};
  }
  const std::size_t dim = whole_at(own, "size");
  const Metric metric = has_text(own, "distance", "Cosine") ? Metric::kCosine
                        : has_text(own, "distance", "Dot")  ? Metric::kDot
                                                            : Metric::kEuclidean;
  // Under cosine, f16 is stored at unit length, and uint8 values must come back as they were.
  const bool is_half = has_text(own, "datatype", "float16") ||
                       (has_text(own, "datatype", "uint8") && metric != Metric::kCosine);
  const Storage storage = is_half ? Storage::kF16 : Storage::kF32;
  if (own.contains("multivector_config")) {
    return Multi{.dim = dim, .metric = metric, .storage = storage};
  }
  const Members quantization =
      members_at(own.contains("quantization_config") ? own : stored_, "quantization_config");
  return Dense{.dim = dim,
               .metric = metric,
               .storage = quantization.contains("scalar") && !is_half ? Storage::kInt8 : storage,
               .index = index_for(vector_name)};
}

IndexChoice Config::index_for(std::string_view vector_name) const {
  Members hnsw = members_at(vector(vector_name), "hnsw_config");
  hnsw.merge(section_or_defaults("hnsw_config"));
  const std::uint64_t m = whole_at(hnsw, "m");
  if (m == 0) {
    return Index::kFlat;
  }
  return Hnsw{.m = std::clamp<std::uint64_t>(m, 2, kMaxM),
              .ef_construction =
                  std::min<std::uint64_t>(whole_at(hnsw, "ef_construct"), kMaxEfConstruction)};
}

std::size_t Config::exact_below(std::size_t vector_bytes) const {
  constexpr std::size_t kAlways = std::numeric_limits<std::size_t>::max();
  const std::uint64_t kilobytes =
      whole_at(section_or_defaults("optimizers_config"), "indexing_threshold");
  return kilobytes == 0 || kilobytes > kAlways / 1024 ? kAlways : kilobytes * 1024 / vector_bytes;
}

}  // namespace nearfield::server::qdrant
