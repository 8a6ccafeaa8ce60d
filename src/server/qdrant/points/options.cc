#include "server/qdrant/points/options.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <utility>

#include "nearfield/types.h"
#include "server/qdrant/points/members.h"

namespace nearfield::server::qdrant {
namespace {

using OptionCheck = void (*)(const Json&);
using OptionTable = std::initializer_list<std::pair<std::string_view, OptionCheck>>;

/// Refuses the members that the table lacks, and checks the others.
void check_options(const Json& object, OptionTable table) {
  for (const auto& [name, value] : object.members()) {
    const auto* const option = std::ranges::find(table, name, &OptionTable::value_type::first);
    if (value.is_null()) {
      continue;
    }
    if (option == table.end()) {
      object.refuse("has \"", name, "\", which nearfield does not support there");
    }
    option->second(value);
  }
}

void require_members(const Json& object, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    static_cast<void>(object.at(name));
  }
}

void check_one_of(const Json& value, std::initializer_list<std::string_view> names) {
  static_cast<void>(value.choice(names));
}

void any_value(const Json& /*value*/) {}
void any_flag(const Json& value) { static_cast<void>(value.boolean()); }
void any_object(const Json& value) { static_cast<void>(value.members()); }

template <std::uint64_t kLeast, std::uint64_t kMost = std::numeric_limits<std::uint64_t>::max()>
void whole_from(const Json& value) {
  static_cast<void>(value.whole(kLeast, kMost));
}
constexpr OptionCheck kAnyWhole = whole_from<0>;
constexpr OptionCheck kReplicaCount = whole_from<1, std::numeric_limits<std::uint32_t>::max()>;

template <int kLeastPercent>
void fraction_from(const Json& value) {
  if (value.number() < kLeastPercent / 100.0 || value.number() > 1) {
    value.refuse("must be a number from ", kLeastPercent / 100.0, " to 1");
  }
}

template <OptionCheck kCheck>
void map_of(const Json& object) {
  for (const auto& [name, value] : object.members()) {
    kCheck(value);
  }
}

void memory_option(const Json& value) { check_one_of(value, {"cold", "cached", "pinned"}); }
void modifier_option(const Json& value) { check_one_of(value, {"none", "idf"}); }
void datatype_option(const Json& value) {
  check_one_of(value, {"float32", "float16", "uint8", "turbo4"});
}

void hnsw_options(const Json& object) {
  check_options(object, {{"m", kAnyWhole},
                         {"ef_construct", whole_from<4>},
                         {"full_scan_threshold", kAnyWhole},
                         {"max_indexing_threads", kAnyWhole},
                         {"on_disk", any_flag},
                         {"memory", memory_option},
                         {"payload_m", kAnyWhole},
                         {"inline_storage", any_flag}});
}

void optimizer_options(const Json& object) {
  const auto threads = [](const Json& value) {
    value.is_text() ? check_one_of(value, {"auto"}) : kAnyWhole(value);
  };
  check_options(object, {{"deleted_threshold", fraction_from<0>},
                         {"vacuum_min_vector_number", whole_from<100>},
                         {"default_segment_number", kAnyWhole},
                         {"max_segment_size", whole_from<1>},
                         {"memmap_threshold", kAnyWhole},
                         {"indexing_threshold", kAnyWhole},
                         {"flush_interval_sec", kAnyWhole},
                         {"max_optimization_threads", threads},
                         {"prevent_unoptimized", any_flag}});
}

void wal_options(const Json& object) {
  check_options(object, {{"wal_capacity_mb", whole_from<1>},
                         {"wal_segments_ahead", kAnyWhole},
                         {"wal_retain_closed", whole_from<1>}});
}

void payload_options(const Json& object) { check_options(object, {{"memory", memory_option}}); }

void scalar_options(const Json& object) {
  require_members(object, {"type"});
  check_options(object, {{"type", [](const Json& type) { check_one_of(type, {"int8"}); }},
                         {"quantile", fraction_from<50>},
                         {"always_ram", any_flag},
                         {"memory", memory_option}});
}

void product_options(const Json& object) {
  const auto ratio = [](const Json& value) {
    check_one_of(value, {"x4", "x8", "x16", "x32", "x64"});
  };
  require_members(object, {"compression"});
  check_options(object,
                {{"compression", ratio}, {"always_ram", any_flag}, {"memory", memory_option}});
}

void binary_options(const Json& object) {
  const auto encoding = [](const Json& value) {
    check_one_of(value, {"one_bit", "two_bits", "one_and_half_bits"});
  };
  const auto query_encoding = [](const Json& value) {
    check_one_of(value, {"default", "binary", "scalar4bits", "scalar8bits"});
  };
  check_options(object, {{"encoding", encoding},
                         {"query_encoding", query_encoding},
                         {"always_ram", any_flag},
                         {"memory", memory_option}});
}

void turbo_options(const Json& object) {
  const auto bits = [](const Json& value) {
    check_one_of(value, {"bits1", "bits1_5", "bits2", "bits4"});
  };
  check_options(object, {{"bits", bits}, {"always_ram", any_flag}, {"memory", memory_option}});
}

void quantization_options(const Json& object) {
  check_options(object, {{"scalar", scalar_options},
                         {"product", product_options},
                         {"binary", binary_options},
                         {"turbo", turbo_options}});
  if (members_of(object).size() != 1) {
    object.refuse("must have just one of scalar, product, binary and turbo");
  }
}

void quantization_change(const Json& value) {
  value.is_text() ? check_one_of(value, {"Disabled"}) : quantization_options(value);
}

void strict_mode_options(const Json& object) {
  if (const auto enabled = object.find("enabled"); enabled && enabled->boolean()) {
    enabled->refuse("is true, but nearfield does not support strict mode");
  }
}

void dense_options(const Json& object) {
  const auto distance = [](const Json& value) { check_one_of(value, {"Cosine", "Dot", "Euclid"}); };
  const auto multivector = [](const Json& config) {
    config.allow_only({"comparator"});
    check_one_of(config.at("comparator"), {"max_sim"});
  };
  require_members(object, {"size", "distance"});
  check_options(object, {{"size", whole_from<1, kMaxDim>},
                         {"distance", distance},
                         {"datatype", datatype_option},
                         {"multivector_config", multivector},
                         {"hnsw_config", hnsw_options},
                         {"quantization_config", quantization_options},
                         {"on_disk", any_flag},
                         {"memory", memory_option}});
}

void dense_change(const Json& object) {
  check_options(object, {{"hnsw_config", hnsw_options},
                         {"quantization_config", quantization_change},
                         {"on_disk", any_flag},
                         {"memory", memory_option}});
}

void sparse_options(const Json& object) {
  const auto index = [](const Json& params) {
    check_options(params, {{"full_scan_threshold", kAnyWhole},
                           {"on_disk", any_flag},
                           {"memory", memory_option},
                           {"datatype", datatype_option}});
  };
  check_options(object, {{"index", index}, {"modifier", modifier_option}});
}

void stopword_options(const Json& value) {
  const auto language = [](const Json& name) {
    check_one_of(name,
                 {"arabic",   "azerbaijani", "basque",   "bengali",   "catalan",    "chinese",
                  "danish",   "dutch",       "english",  "finnish",   "french",     "german",
                  "greek",    "hebrew",      "hinglish", "hungarian", "indonesian", "italian",
                  "japanese", "kazakh",      "nepali",   "norwegian", "portuguese", "romanian",
                  "russian",  "slovene",     "spanish",  "swedish",   "tajik",      "turkish"});
  };
  if (!value.is_object()) {
    language(value);
    return;
  }
  value.allow_only({"languages", "custom"});
  if (const auto languages = value.find("languages")) {
    std::ranges::for_each(languages->items(), language);
  }
  if (const auto custom = value.find("custom")) {
    std::ranges::for_each(custom->items(), &Json::text);
  }
}

void stemmer_options(const Json& object) {
  object.allow_only({"type", "language"});
  if (object.at("type").choice({"none", "snowball"}) == 1) {
    check_one_of(object.at("language"),
                 {"arabic", "armenian", "danish", "dutch", "english", "finnish", "french", "german",
                  "greek", "hungarian", "italian", "norwegian", "portuguese", "romanian", "russian",
                  "spanish", "swedish", "tamil", "turkish"});
  }
}

}  // namespace

bool is_unnamed_vector(const Json& vectors) {
  return std::ranges::any_of(vectors.members(), [](const auto& member) {
    return !member.second.is_object() && !member.second.is_null();
  });
}

void check_create_collection(const Json& request) {
  const auto vectors = [](const Json& value) {
    is_unnamed_vector(value) ? dense_options(value) : map_of<dense_options>(value);
  };
  check_options(request,
                {{"vectors", vectors},
                 {"sparse_vectors", map_of<sparse_options>},
                 {"shard_number", kReplicaCount},
                 {"sharding_method", [](const Json& method) { check_one_of(method, {"auto"}); }},
                 {"replication_factor", kReplicaCount},
                 {"write_consistency_factor", kReplicaCount},
                 {"on_disk_payload", any_flag},
                 {"payload", payload_options},
                 {"hnsw_config", hnsw_options},
                 {"wal_config", wal_options},
                 {"optimizers_config", optimizer_options},
                 {"quantization_config", quantization_options},
                 {"strict_mode_config", strict_mode_options},
                 {"metadata", any_object}});
}

void check_update_collection(const Json& request) {
  const auto params = [](const Json& object) {
    check_options(object, {{"replication_factor", kReplicaCount},
                           {"write_consistency_factor", kReplicaCount},
                           {"read_fan_out_factor", kAnyWhole},
                           {"read_fan_out_delay_ms", kAnyWhole},
                           {"on_disk_payload", any_flag},
                           {"payload", payload_options}});
  };
  check_options(request, {{"vectors", map_of<dense_change>},
                          {"sparse_vectors", map_of<sparse_options>},
                          {"params", params},
                          {"hnsw_config", hnsw_options},
                          {"optimizers_config", optimizer_options},
                          {"quantization_config", quantization_change},
                          {"strict_mode_config", strict_mode_options},
                          {"metadata", any_object}});
}

void check_create_vector(const Json& request) {
  const auto sparse = [](const Json& object) {
    check_options(object, {{"modifier", modifier_option}, {"datatype", datatype_option}});
  };
  check_options(request, {{"dense", dense_options}, {"sparse", sparse}});
  if (members_of(request).size() != 1) {
    request.refuse(R"(must have either "dense" or "sparse")");
  }
}

void check_index_params(const Json& params) {
  check_one_of(params.is_object() ? params.at("type") : params,
               {"keyword", "integer", "float", "geo", "text", "bool", "datetime", "uuid"});
  if (!params.is_object()) {
    return;
  }
  const auto tokenizer = [](const Json& value) {
    check_one_of(value, {"prefix", "whitespace", "word", "multilingual"});
  };
  check_options(params, {{"type", any_value},
                         {"on_disk", any_flag},
                         {"memory", memory_option},
                         {"enable_hnsw", any_flag},
                         {"is_tenant", any_flag},
                         {"is_principal", any_flag},
                         {"prefix", any_flag},
                         {"lookup", any_flag},
                         {"range", any_flag},
                         {"tokenizer", tokenizer},
                         {"min_token_len", kAnyWhole},
                         {"max_token_len", kAnyWhole},
                         {"lowercase", any_flag},
                         {"ascii_folding", any_flag},
                         {"phrase_matching", any_flag},
                         {"stopwords", stopword_options},
                         {"stemmer", stemmer_options}});
}

}  // namespace nearfield::server::qdrant
