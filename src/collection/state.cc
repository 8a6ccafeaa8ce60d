#include "collection/state.h"

#include <utility>

#include "index/access.h"
#include "index/corpus_state.h"
#include "index/persistence.h"
#include "index/stored.h"

namespace nearfield::collection {

Liveness Liveness::advanced(const Ledger& ledger) const {
  constexpr std::uint32_t kAll = ~std::uint32_t{0};
  Liveness later{.bits = bits, .rows = ledger.rows(), .deletions = ledger.deletions().size()};
  if (rows % kWordBits != 0) {
    later.bits.back() |= kAll << (rows % kWordBits);
  }
  later.bits.resize(ceil_div<std::size_t>(later.rows, kWordBits), kAll);
  if (later.rows % kWordBits != 0) {
    later.bits.back() &= ~(kAll << (later.rows % kWordBits));
  }
  for (const std::uint32_t row : ledger.deletions().subspan(deletions)) {
    later.bits[row / kWordBits] &= ~(1U << (row % kWordBits));
  }
  return later;
}

store::Settings Contents::settings() const {
  store::Settings settings = index::settings_of(corpus);
  settings.dim = has_dim ? settings.dim : 0;
  return settings;
}

Contents Contents::emptied() const {
  return {.corpus = index::empty_corpus(settings(), detail::Access::state(corpus).siting()),
          .has_dim = has_dim};
}

Contents Contents::compacted(const Progress& progress, Cancellation& cancellation) const {
  const std::vector<std::uint32_t> kept = list_rows(Liveness{}.advanced(ledger).bits);
  Contents fresh = emptied();
  fresh.corpus = index::append_copies(fresh.corpus, corpus, kept, progress, cancellation);
  for (const std::uint32_t row : kept) {
    fresh.ledger.add(ledger.id(row), ledger.metadata()[row]);
  }
  fresh.columns->prepare_like(*columns, fresh.ledger.metadata(), cancellation);
  return fresh;
}

State::State(Contents contents, const State* earlier) : contents_(std::move(contents)) {
  const bool continues = earlier != nullptr && earlier->contents_.columns == contents_.columns;
  liveness_ = continues ? earlier->last_liveness() : std::make_shared<Liveness>();
  contents_.ledger.reserve();
}

std::shared_ptr<const Liveness> State::last_liveness() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return liveness_;
}

Bits State::matching(const Filter& filter, Cancellation& cancellation) const {
  std::shared_ptr<const Liveness> live = last_liveness();
  if (live->rows != ledger().rows() || live->deletions != ledger().deletions().size()) {
    live = std::make_shared<Liveness>(live->advanced(ledger()));
    const std::scoped_lock lock(fork_safe_mutex(this));
    liveness_ = live;
  }
  Bits bits = live->bits;
  if (!filter.is_empty()) {
    contents_.columns->narrow(bits, filter.root(), ledger().metadata(), cancellation);
  }
  return bits;
}

std::shared_ptr<const index::Subset> State::subset(std::string_view where,
                                                   Cancellation& cancellation) const {
  if (where == "{}" && ledger().deletions().empty()) {
    return nullptr;
  }
  std::shared_ptr<const index::Subset> subset = subsets_.find(where);
  if (!subset) {
    Bits bits = matching(Filter(where), cancellation);
    if (bits.empty()) {
      return nullptr;
    }
    subset = std::make_shared<index::Subset>(std::move(bits), ledger().rows());
    subsets_.put(std::string(where), subset);
  }
  return subset->size() < ledger().rows() ? subset : nullptr;
}

std::size_t State::subset_bytes(bool on_host) const {
  std::size_t bytes = 0;
  for (const auto& [where, subset] : subsets_.entries()) {
    bytes += subset->bytes(on_host);
  }
  return bytes;
}

}  // namespace nearfield::collection
