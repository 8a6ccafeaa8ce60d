#include "collection/verification.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/errors.h"
#include "collection/archive.h"
#include "collection/metadata.h"
#include "index/persistence.h"

namespace nearfield::collection {
namespace {

/// The rules that a write is held to. A checksum shows only that nothing has changed since.
void verify_texts(const store::Tables& tables, const Ledger& ledger, Cancellation& cancellation) {
  constexpr std::size_t kRowsAtOnce = 4096;
  for (std::size_t first = 0; first < ledger.rows(); first += kRowsAtOnce) {
    cancellation.check();
    const std::size_t end = std::min<std::size_t>(first + kRowsAtOnce, ledger.rows());
    Strings ids;
    Strings metadata;
    for (auto row = static_cast<std::uint32_t>(first); row < end; ++row) {
      ids.emplace_back(ledger.id(row));
      metadata.emplace_back(ledger.metadata()[row]);
    }
    try {
      check_ids(ids);
      check_metadata(metadata, ids.size());
    } catch (const Error& error) {
      tables.fail_as_damaged(concat("counting from row ", first, ", ", error.what()));
    }
  }
}

void verify_distinct_ids(const store::Tables& tables, const Ledger& ledger) {
  for (std::uint32_t row = 0; row < ledger.rows(); ++row) {
    if (ledger.is_live(row) && ledger.find(ledger.id(row)) != row) {
      tables.fail_as_damaged(concat("a later row has the id of row ", row));
    }
  }
}

}  // namespace

std::size_t verify(const store::Tables& tables, const Progress& progress,
                   Cancellation& cancellation) {
  tables.check_structure();
  const bool has_damaged_graph = index::has_damaged_graph(tables, cancellation);

  store::Settings flat = tables.header().settings;
  flat.hnsw = std::nullopt;
  Contents contents{.corpus = index::empty_corpus(flat, runtime::choose_devices("cpu"))};
  load_changes(tables, contents, progress, cancellation);
  contents.ledger.reserve();
  contents.ledger.publish();
  verify_texts(tables, contents.ledger, cancellation);
  verify_distinct_ids(tables, contents.ledger);

  if (has_damaged_graph) {
    tables.fail_as_damaged("its records are whole, but its graph is not; compacting mends that");
  }
  return contents.ledger.live_rows();
}

}  // namespace nearfield::collection
