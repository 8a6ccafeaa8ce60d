#include "collection/settings.h"

#include <optional>
#include <string>

#include "base/errors.h"
#include "index/compression.h"
#include "index/graph.h"

namespace nearfield::collection {
namespace {

std::string describe(const std::optional<Hnsw>& hnsw) {
  return hnsw ? concat("Hnsw(m=", hnsw->m, ", ef_construction=", hnsw->ef_construction,
                       ", ef_search=", hnsw->ef_search, ", seed=", hnsw->seed, ")")
              : "flat";
}

}  // namespace

store::Settings settings_for(const CollectionOptions& options) {
  const Storage storage = options.storage.value_or(Storage::kF32);
  const std::optional<Quantized> asked = index::compression_settings(storage, options.quantized);
  std::optional<Quantized> resolved = asked;
  const compute::RowFormat format = index::format_for(
      options.metric.value_or(Metric::kCosine), storage, resolved, options.dim.value_or(kMaxDim));
  return {.dim = options.dim ? format.dim : 0,
          .metric = format.metric,
          .storage = format.storage,
          .hnsw = index::graph_settings(options.index.value_or(Index::kFlat)),
          .quantized = options.dim ? resolved : asked};
}

void check_agreement(const CollectionOptions& options, const store::Tables& tables) {
  const store::Settings asked = settings_for(options);
  const store::Settings& held = tables.header().settings;
  const auto check = [&](bool differs, const char* name, const auto& one, const auto& other,
                         const char* hint = "") {
    if (differs) {
      refuse(name, " is ", one, ", but ", tables.name(), " has ", other, hint);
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
    // A file without a dimension may have left the number to nearfield.
    std::optional<Quantized> resolved = held.quantized;
    const bool is_default = resolved->subspaces == 0;
    if (is_default && options.dim) {
      static_cast<void>(index::format_for(held.metric, held.storage, resolved, asked.dim));
    }
    check(subspaces != 0 && subspaces != resolved->subspaces, "subspaces", subspaces,
          resolved->subspaces > 0 ? concat(resolved->subspaces) : "no number yet",
          is_default ? "; it was made with the default, a quarter of dim" : "");
  }
  const bool takes_any_graph = options.index == IndexChoice(Index::kHnsw) && held.hnsw;
  check(options.index && asked.hnsw != held.hnsw && !takes_any_graph, "index", describe(asked.hnsw),
        describe(held.hnsw), "; to change it, call set_index");
}

}  // namespace nearfield::collection
