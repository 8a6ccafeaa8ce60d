#include "collection/fields/specs.h"

#include <simdjson.h>

#include <array>
#include <optional>
#include <string>

#include "base/errors.h"
#include "index/api/vector_store.h"

namespace nearfield::collection {
namespace {

std::string describe(const std::optional<Hnsw>& hnsw) {
  return hnsw ? concat("Hnsw(m=", hnsw->m, ", ef_construction=", hnsw->ef_construction,
                       ", ef_search=", hnsw->ef_search ? concat(*hnsw->ef_search) : "None",
                       ", seed=", hnsw->seed, ")")
              : "flat";
}

/// A graph without an `ef_search` walks with at least 50, and so meets a request for that.
bool is_met(const std::optional<Hnsw>& asked, const std::optional<Hnsw>& held) {
  return asked == held || (held && asked == Hnsw{held->m, held->ef_construction,
                                                 held->ef_search.value_or(50), held->seed});
}

std::string quoted_or_none(const std::optional<std::string>& text) {
  return text ? concat('"', *text, '"') : "None";
}

template <class Value>
void require_equal(const char* name, const Value& asked, const Value& held,
                   std::string_view holder) {
  if (asked != held) {
    refuse(name, " is ", asked, ", but ", holder, " has ", held);
  }
}

}  // namespace

const char* kind_of(const Field& field) {
  return std::array{"Dense", "Sparse", "Multi", "Text"}.at(field.index());
}

bool is_field_name(std::string_view name) {
  return name.size() <= kMaxFieldNameBytes && simdjson::validate_utf8(name);
}

bool is_valid(const Model& model) {
  const auto fits = [](std::string_view text) {
    return text.size() <= kMaxModelNameBytes && simdjson::validate_utf8(text);
  };
  return !model.name.empty() && fits(model.name) && fits(model.revision);
}

CollectionOptions options_for(const Dense& dense) {
  const bool is_flat = dense.index == IndexChoice(Index::kFlat);
  return {.dim = dense.dim,
          .metric = dense.metric,
          .storage = dense.storage,
          .index = is_flat ? std::nullopt : std::optional(dense.index),
          .quantized = dense.quantized};
}

void check_agreement(const CollectionOptions& options, const Dense& dense,
                     std::string_view holder) {
  const store::Settings asked = index::VectorStore::settings_for(options);
  const store::Settings held = store::settings_of(dense);
  const auto check = [&](bool differs, const char* name, const auto& one, const auto& other,
                         const char* hint = "") {
    if (differs) {
      refuse(name, " is ", one, ", but ", holder, " has ", other, hint);
    }
  };
  check(options.dim && held.dim != 0 && asked.dim != held.dim, "dim", asked.dim, held.dim);
  check(options.metric && asked.metric != held.metric, "metric", to_string(asked.metric),
        to_string(held.metric));
  check((options.storage || options.quantized) && asked.storage != held.storage, "storage",
        to_string(asked.storage), to_string(held.storage));
  if (options.quantized && held.quantized) {
    const auto [kind, originals, subspaces] = *options.quantized;
    check(originals != held.quantized->originals, "originals", to_string(originals),
          to_string(held.quantized->originals));
    // A file that has no dimension yet may not have filled in the default number.
    std::optional<Quantized> resolved = held.quantized;
    const bool is_default = resolved->subspaces == 0;
    if (is_default && options.dim) {
      resolved =
          index::VectorStore::settings_for({.dim = options.dim, .quantized = resolved}).quantized;
    }
    check(subspaces != 0 && subspaces != resolved->subspaces, "subspaces", subspaces,
          resolved->subspaces > 0 ? concat(resolved->subspaces) : "no number yet",
          is_default ? "; it was made with the default, a quarter of dim" : "");
  }
  const bool takes_any_graph = options.index == IndexChoice(Index::kHnsw) && held.hnsw;
  check(options.index && !is_met(asked.hnsw, held.hnsw) && !takes_any_graph, "index",
        describe(asked.hnsw), describe(held.hnsw), "; to change it, call set_index");
}

void check_agreement(const Field& asked, const Field& held, std::string_view holder) {
  require_equal<std::string_view>("the kind", kind_of(asked), kind_of(held), holder);
  if (const auto* dense = std::get_if<Dense>(&asked)) {
    check_agreement(options_for(*dense), std::get<Dense>(held), holder);
  } else if (const auto* multi = std::get_if<Multi>(&asked)) {
    const auto& [dim, metric, storage] = std::get<Multi>(held);
    check_agreement(options_for({multi->dim, multi->metric, multi->storage}),
                    Dense{dim, metric, storage}, holder);
  } else if (const auto* sparse = std::get_if<Sparse>(&asked)) {
    require_equal<std::string_view>("idf", sparse->idf ? "True" : "False",
                                    std::get<Sparse>(held).idf ? "True" : "False", holder);
  } else {
    const Text& text = std::get<Text>(asked);
    const Text& other = std::get<Text>(held);
    require_equal("key", quoted_or_none(text.key), quoted_or_none(other.key), holder);
    require_equal("language", quoted_or_none(text.language), quoted_or_none(other.language),
                  holder);
    require_equal("k1", text.k1, other.k1, holder);
    require_equal("b", text.b, other.b, holder);
  }
}

void check_agreement(const Model& asked, const Model& held, std::string_view holder) {
  require_equal("model", quoted_or_none(asked.name), quoted_or_none(held.name), holder);
  if (!asked.revision.empty() && !held.revision.empty()) {
    require_equal("the model's revision", asked.revision, held.revision, holder);
  }
}

}  // namespace nearfield::collection
