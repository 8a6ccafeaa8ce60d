#include "index/filter/eligibility.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/parallel.h"
#include "index/arrays/access.h"
#include "index/arrays/checks.h"
#include "index/filter/row_set.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using detail::Access;
using Kind = Access::FilterKind;

void check_offsets(std::span<const std::int64_t> offsets, std::size_t rows, const char* name) {
  if (offsets.empty() || offsets.front() < 0 || !std::ranges::is_sorted(offsets) ||
      offsets.back() > static_cast<std::int64_t>(rows)) {
    refuse("the offsets of ", name, " must ascend from 0 to at most its ", rows, " row numbers");
  }
}

void check_flags(const MatrixView& flags, std::uint32_t row_count, const char* name) {
  check_view(flags, name);
  if (size_of(flags.dtype) != 1) {
    refuse("the mask for ", name, " must hold bools or bytes");
  }
  if (flags.rows != 1 || flags.cols != row_count) {
    refuse("the mask for ", name, " has ", flags.rows, " x ", flags.cols,
           " elements, but it must be one list of ", row_count, ", one for each row of the corpus");
  }
}

/// Refuses bytes given as row numbers that were surely meant as a mask: there is one for each row,
/// and a byte cannot number them all.
void check_not_a_mask(const MatrixView& rows, std::uint32_t row_count, const char* name) {
  if (size_of(rows.dtype) == 1 && row_count > 256 && rows.rows * rows.cols == row_count) {
    refuse(name, " has a byte for each row, but a mask must be boolean, and row numbers wider");
  }
}

/// Estimates the share of the rows for which `holds` is true, from evenly scattered samples.
template <class Holds>
double sampled_share(std::uint32_t row_count, std::uint32_t most_samples, const Holds& holds) {
  // Golden-ratio steps cannot resonate with a periodic filter.
  constexpr std::uint32_t kGolden = 0x9E37'79B9;
  const std::uint32_t samples = std::min(row_count, most_samples);
  std::uint32_t passing = 0;
  for (std::uint32_t i = 0; i < samples; ++i) {
    const auto scattered = static_cast<std::uint32_t>(std::uint64_t{i * kGolden} * row_count >> 32);
    passing += static_cast<std::uint32_t>(holds(samples == row_count ? i : scattered));
  }
  return samples > 0 ? static_cast<double>(passing) / samples : 1.0;
}

/// Estimates the share of the rows that a filter names, if the host can see that.
std::optional<double> share_of(const RowFilter& filter, std::uint32_t row_count,
                               std::size_t queries, std::uint32_t samples) {
  const Kind kind = Access::kind(filter);
  const MatrixView& view = Access::view(filter);
  if (kind == Kind::kMask && view.location.is_host() && view.data != nullptr && view.rows == 1 &&
      view.cols == row_count) {
    const Elements flags = elements_of(view);
    return sampled_share(row_count, samples,
                         [&](std::uint32_t row) { return *flags.at(0, row) != std::byte{0}; });
  }
  if (kind != Kind::kRows && !Access::is_per_query(filter)) {
    return std::nullopt;
  }
  const std::size_t lists =
      Access::list_numbers(filter).empty() ? queries : Access::offsets(filter).size() - 1;
  const std::size_t pairs = std::size_t{row_count} * (kind == Kind::kRows ? 1 : lists);
  return std::min(1.0, static_cast<double>(view.rows * view.cols) /
                           static_cast<double>(std::max<std::size_t>(pairs, 1)));
}

/// Uploads lists in CSR form, of which query i is to have the list `list_numbers[i]`.
compute::RowLists share_lists(runtime::Call& call, std::span<const std::uint64_t> offsets,
                              std::span<const std::uint32_t> rows, std::size_t longest,
                              std::span<const std::uint32_t> list_numbers) {
  std::vector<std::uint64_t> starts;
  std::vector<std::uint64_t> ends;
  for (const std::uint32_t list : list_numbers) {
    starts.push_back(offsets[list]);
    ends.push_back(offsets[list + 1]);
  }
  return {.offsets = call.upload(std::span(starts)),
          .rows = call.upload(rows),
          .longest = longest,
          .shared_ends = call.upload(std::span(ends))};
}

}  // namespace

Eligibility::Eligibility(runtime::Call& call, std::uint32_t row_count, std::size_t queries,
                         const RowFilter& allow, const RowFilter& exclude, const Bitmap* bitmap,
                         const MatrixView* own_rows)
    : call_(call),
      allow_filter_(allow),
      exclude_filter_(exclude),
      bitmap_(row_count > 0 ? bitmap : nullptr),
      row_count_(row_count),
      queries_(queries),
      most_passing_(row_count) {
  if (bitmap_ != nullptr) {
    limit_passing(bitmap_->count());
  }
  mask_ = bitmap_ != nullptr ? bitmap_->on(call.device()) : compute::Buffer();
  if (mask_ && Access::kind(exclude) != Kind::kNone && !Access::is_per_query(exclude)) {
    // Other searches share the bitmap, so the exclusions go into a copy.
    const compute::Buffer shared = std::exchange(mask_, call.scratch(mask_.size()));
    call.queue().copy(mask_, shared);
  }
  if (Access::is_per_query(allow)) {
    allow_ = make_lists(allow, "allow", nullptr);
  } else if (Access::kind(allow) != Kind::kNone) {
    add_to_mask(allow, true, "allow");
  }
  if (Access::is_per_query(exclude)) {
    exclude_ = make_lists(exclude, "exclude", own_rows);
  } else if (Access::kind(exclude) != Kind::kNone) {
    add_to_mask(exclude, false, "exclude");
  }
}

void Eligibility::add_to_mask(const RowFilter& filter, bool value, const char* name) {
  if (!mask_) {
    mask_ = call_.scratch<std::uint32_t>(Bitmap::words_for(row_count_));
    call_.queue().fill(mask_, value ? 0x00 : 0xFF);
  }
  compute::MaskArgs args{.bits = mask_, .row_count = row_count_, .value = value};
  if (detail::RowSetImpl* set = Access::set(filter)) {
    set->apply(call_, args);
    is_uncounted_ = call_.on_gpu();
    return;
  }
  const MatrixView& view = Access::view(filter);
  if (Access::kind(filter) == Kind::kMask) {
    check_flags(view, row_count_, name);
    const bool is_uploaded = call_.on_gpu() && view.location.is_host();
    args.kind = is_uploaded ? compute::MaskArgs::Source::kBits : compute::MaskArgs::Source::kFlags;
    args.source = is_uploaded ? upload_as_bits(view, value) : call_.input(view);
    is_uncounted_ = is_uncounted_ || (call_.on_gpu() && !is_uploaded);
  } else {
    check_not_a_mask(view, row_count_, name);
    check_row_numbers(view, row_count_, name);
    if (!view.location.is_host() && !call_status_) {
      call_status_ = call_.scratch<std::int32_t>(1);
      call_.queue().fill(call_status_, 0);
    }
    args.call_status = call_status_;
    args.source = call_.input(view);
    limit_passing(value ? view.rows * view.cols : row_count_);
  }
  call_.queue().mask(args, call_.context());
}

// As bits, the flags are quick to count, and an eighth as much to upload.
compute::Matrix Eligibility::upload_as_bits(const MatrixView& flags, bool value) {
  std::vector<std::uint32_t> words(Bitmap::words_for(row_count_));
  runtime::Call host(runtime::cpu_device(), std::nullopt, call_.cancellation());
  host.queue().mask(
      {.bits = compute::Buffer::borrow(words.data(), std::span(words).size_bytes(), true),
       .row_count = row_count_,
       .kind = compute::MaskArgs::Source::kFlags,
       .source = host.input(flags)},
      host.context());
  const Bitmap flagged(row_count_, std::move(words));
  limit_passing(value ? flagged.count() : row_count_ - flagged.count());
  return compute::Matrix::dense(call_.upload(flagged.words()), DType::kU32, 1,
                                flagged.words().size());
}

void Eligibility::limit_passing(std::size_t most) noexcept {
  most_passing_ = static_cast<std::uint32_t>(std::min<std::size_t>(most_passing_, most));
}

void Eligibility::count_mask() {
  if (std::exchange(is_uncounted_, false)) {
    limit_passing(Bitmap(row_count_, call_.read_back<std::uint32_t>(mask_)).count());
  }
}

Eligibility::Lists Eligibility::make_lists(const RowFilter& filter, const char* name,
                                           const MatrixView* own_rows) const {
  const bool ragged = Access::kind(filter) == Kind::kRagged;
  const std::span<const std::int64_t> bounds = Access::offsets(filter);
  const MatrixView& given = Access::view(filter);
  check_row_numbers(given, row_count_, name);
  if (ragged) {
    check_offsets(bounds, given.cols, name);
  }
  const std::size_t list_count = ragged ? bounds.size() - 1 : given.rows;
  const std::span<const std::uint32_t> list_numbers = Access::list_numbers(filter);
  if (list_numbers.empty() && list_count != queries_) {
    refuse(name, " has lists for ", list_count, " queries, but there are ", queries_);
  }
  if (call_.on_gpu() && given.location == call_.device().location() && own_rows == nullptr) {
    return {.on_device = given};
  }
  const MatrixView view = call_.to_host(given);
  if (!given.location.is_host()) {
    check_row_numbers(view, row_count_, name);
  }

  std::vector<std::uint64_t> offsets{0};
  std::size_t longest = 0;
  for (std::size_t query = 0; query < list_count; ++query) {
    const std::size_t length =
        (ragged ? bounds[query + 1] - bounds[query] : view.cols) + (own_rows != nullptr ? 1 : 0);
    longest = std::max(longest, length);
    offsets.push_back(offsets.back() + length);
  }

  const Elements numbers = elements_of(view);
  std::vector<std::uint32_t> rows(offsets.back());
  const auto sort_list = [&](std::size_t query) {
    const std::span list =
        std::span(rows).subspan(offsets[query], offsets[query + 1] - offsets[query]);
    // The cast turns -1 into kNoRow, which sorts last.
    for (std::size_t i = 0; i + (own_rows != nullptr ? 1 : 0) < list.size(); ++i) {
      list[i] = static_cast<std::uint32_t>(ragged ? numbers.integer(0, bounds[query] + i)
                                                  : numbers.integer(query, i));
    }
    if (own_rows != nullptr) {
      list.back() = static_cast<std::uint32_t>(elements_of(*own_rows).integer(query, 0));
    }
    if (!std::ranges::is_sorted(list)) {
      std::ranges::sort(list);
    }
  };
  constexpr std::size_t kRowsPerTask = 8192;
  const std::size_t each = ceil_div(kRowsPerTask, longest + 1);
  parallel_for(ceil_div(list_count, each), thread_count(), call_.cancellation(),
               [&](std::size_t task, std::size_t /*worker*/) {
                 for (std::size_t query = task * each;
                      query < std::min(list_count, (task + 1) * each); ++query) {
                   sort_list(query);
                 }
               });
  if (!list_numbers.empty()) {
    return {.sorted = share_lists(call_, offsets, rows, longest, list_numbers)};
  }
  return {.sorted = {.offsets = call_.upload(std::span(offsets)),
                     .rows = call_.upload(std::span(rows)),
                     .longest = longest}};
}

compute::RowLists Eligibility::lists_for(runtime::Call& call, const Lists& lists,
                                         const compute::Queries& queries, std::size_t first) const {
  if (lists.on_device) {
    return sort_lists(call, {.source = call.input(lists.on_device->slice(first, queries.count)),
                             .row_count = row_count_,
                             .status = queries.status});
  }
  compute::RowLists part = lists.sorted;
  part.offsets = part.offsets.from(first * sizeof(std::uint64_t));
  part.shared_ends = part.shared_ends.from(first * sizeof(std::uint64_t));
  return part;
}

void Eligibility::apply(runtime::Call& call, compute::ScanArgs& scan, std::size_t first) const {
  scan.mask = mask_;
  scan.most_passing = most_passing_;
  scan.is_uncounted = is_uncounted_;
  scan.call_status = call_status_;
  scan.allow = lists_for(call, allow_, scan.queries, first);
  scan.exclude = lists_for(call, exclude_, scan.queries, first);
}

double Eligibility::selectivity() const {
  constexpr std::uint32_t kSamples = 2048;
  const auto* bits = bitmap_ != nullptr ? nullptr : mask_.host<std::uint32_t>();
  const auto share_outside_mask = [&](const RowFilter& filter) {
    return bits == nullptr || Access::is_per_query(filter)
               ? share_of(filter, row_count_, queries_, kSamples)
               : std::nullopt;
  };
  double share = bitmap_ != nullptr ? static_cast<double>(bitmap_->count()) / row_count_ : 1.0;
  if (bits != nullptr) {
    share = sampled_share(row_count_, kSamples,
                          [&](std::uint32_t row) { return compute::passes(bits, row); });
  }
  share *= share_outside_mask(allow_filter_).value_or(1.0) *
           (1.0 - share_outside_mask(exclude_filter_).value_or(0.0));
  return most_passing_ < row_count_
             ? std::min(share, static_cast<double>(most_passing_) / row_count_)
             : share;
}

double Eligibility::rough_selectivity(const RowFilter& allow, const RowFilter& exclude,
                                      std::uint32_t row_count, std::size_t queries) {
  constexpr std::uint32_t kSamples = 128;
  return share_of(allow, row_count, queries, kSamples).value_or(1.0) *
         (1.0 - share_of(exclude, row_count, queries, kSamples).value_or(0.0));
}

std::size_t Eligibility::bytes_per_query() const noexcept {
  const auto bytes = [](const Lists& lists) {
    return lists.on_device ? lists.on_device->cols * sizeof(std::uint32_t) : 0;
  };
  return bytes(allow_) + bytes(exclude_);
}

compute::RowLists sort_lists(runtime::Call& call, compute::ListArgs args) {
  args.lists = {.offsets = call.scratch<std::uint64_t>(args.source.rows + 1),
                .rows = call.scratch<std::uint32_t>(args.source.rows * args.source.cols),
                .longest = args.source.cols};
  call.queue().list(args, call.context());
  return args.lists;
}

}  // namespace nearfield::index
