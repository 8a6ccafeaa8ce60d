#include "backends/cpu/scanner.h"

#include <algorithm>
#include <array>
#include <type_traits>

namespace nearfield::cpu {

std::size_t Scanner::k_of(const compute::ScanArgs& args) noexcept {
  const std::size_t rows = args.table->rows();
  const std::size_t candidates = args.allow ? std::min(rows, args.allow.longest) : rows;
  return std::max<std::size_t>(1, std::min(args.results.width, candidates));
}

Scanner::Scanner(const compute::ScanArgs& args, std::span<const std::uint32_t> queries,
                 compute::Context context)
    : args_(args),
      queries_(args),
      numbers_(queries),
      shortlists_(queries.size(), k_of(args), compute::floor_key(args.least_merit), context) {}

template <class Rows>
void Scanner::keep_best(std::size_t query, const Rows& rows, const float* merits,
                        Range part) noexcept {
  const compute::Key bar = shortlists_.bar(query);
  std::array<std::uint32_t, RowBatch::kCapacity> positions;
  const std::size_t found = kernels_.find(merits + part.first, part.size(), 1.0F,
                                          compute::merit_of(bar), positions.data());

  const std::uint32_t* bits = std::is_same_v<Rows, RowRun> ? mask() : nullptr;
  const std::span<const std::uint32_t> excluded = queries_.excluded(numbers_[query]);
  std::array<compute::Key, RowBatch::kCapacity> keys;
  std::size_t kept = 0;
  for (const std::uint32_t position : std::span(positions).first(found)) {
    const std::uint32_t row = rows.number(part.first + position);
    const compute::Key key = compute::make_key(merits[part.first + position], row);
    if (key > bar && compute::passes(bits, row) && !std::ranges::binary_search(excluded, row)) {
      keys[kept++] = key;
    }
  }
  shortlists_.offer(query, std::span(keys).first(kept));
}

void Scanner::consider(std::size_t query, const RowBatch& rows) noexcept {
  std::array<float, RowBatch::kCapacity> merits;
  kernels_.score(table().format(), vector(query), rows, merits.data());
  keep_best(query, rows, merits.data(), {.first = 0, .last = rows.size});
}

void Scanner::consider(std::size_t query, const RowRun& rows) noexcept {
  std::array<float, RowRun::kCapacity> merits;
  kernels_.score_run(table().format(), vector(query), rows, merits.data());
  const Split parts{.count = rows.size, .step = RowBatch::kCapacity};
  for (std::size_t part = 0; part < parts.size(); ++part) {
    keep_best(query, rows, merits.data(), parts[part]);
  }
}

void Scanner::finish() {
  const bool lower_is_better = compute::is_distance(table().format().metric);
  const compute::ResultSlots slots = args_.results.slots(lower_is_better);
  shortlists_.write(slots, numbers_);
  for (const std::uint32_t query : numbers_) {
    slots.write_summary(query, slots.counts[query], queries_.status(query));
  }
}

}  // namespace nearfield::cpu
