#include "collection/engine/settings.h"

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

}  // namespace

void check_agreement(const CollectionOptions& options, const store::Changes& changes) {
  const store::Settings asked = index::VectorStore::settings_for(options);
  const store::Settings held = store::read_schema(changes);
  const auto check = [&](bool differs, const char* name, const auto& one, const auto& other,
                         const char* hint = "") {
    if (differs) {
      refuse(name, " is ", one, ", but ", changes.name(), " has ", other, hint);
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

}  // namespace nearfield::collection
