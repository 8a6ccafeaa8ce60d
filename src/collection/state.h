// A collection at one moment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "collection/columns.h"
#include "collection/ledger.h"
#include "index/subset.h"
#include "nearfield/corpus.h"
#include "store/tables.h"

namespace nearfield::collection {

/// Which rows were live at some moment.
struct Liveness {
  Bits bits{};
  std::uint32_t rows = 0;
  std::size_t deletions = 0;

  /// The same at a later one.
  [[nodiscard]] Liveness advanced(const Ledger& ledger) const;
};

/// A row is a record as it was once written, with its vector in the corpus and the rest in the
/// ledger. Copies share nearly everything, and a write changes a copy.
struct Contents {
  Corpus corpus;
  bool has_dim = true;  ///< If not, the corpus's dimension means nothing.
  Ledger ledger{};
  std::shared_ptr<Columns> columns = std::make_shared<Columns>();

  [[nodiscard]] store::Settings settings() const;

  /// The same settings without rows. It shares nothing.
  [[nodiscard]] Contents emptied() const;
  /// The live rows, numbered anew. It shares nothing.
  [[nodiscard]] Contents compacted(const Progress& progress, Cancellation& cancellation) const;
};

/// Contents that no longer change, and what searches have worked out about them. Thread-safe.
class State {
 public:
  /// `earlier` may be null.
  State(Contents contents, const State* earlier);

  [[nodiscard]] const Contents& contents() const noexcept { return contents_; }
  [[nodiscard]] const Corpus& corpus() const noexcept { return contents_.corpus; }
  [[nodiscard]] const Ledger& ledger() const noexcept { return contents_.ledger; }

  /// The last step before any other thread sees it.
  void publish() noexcept { contents_.ledger.publish(); }

  /// The live rows that pass.
  [[nodiscard]] Bits matching(const Filter& filter, Cancellation& cancellation) const;

  /// The same for searches, kept for the next search with this text. Null stands for every row.
  [[nodiscard]] std::shared_ptr<const index::Subset> subset(std::string_view where,
                                                            Cancellation& cancellation) const;

  /// What those take on the host or, if not `on_host`, on GPUs.
  [[nodiscard]] std::size_t subset_bytes(bool on_host) const;

 private:
  [[nodiscard]] std::shared_ptr<const Liveness> last_liveness() const;

  Contents contents_;
  /// Of this moment or an earlier one. It is brought up to date by searches, not by every write.
  mutable std::shared_ptr<const Liveness> liveness_;
  mutable Recent<std::string, index::Subset> subsets_{32};
};

}  // namespace nearfield::collection
