#include "backends/vulkan/views.h"

#include <span>
#include <utility>

#include "base/errors.h"
#include "compute/linking.h"
#include "nearfield/search.h"

namespace nearfield::vulkan {
namespace {

template <class Enum>
constexpr bool is(Enum value, uint number) {
  return static_cast<uint>(value) == number;
}

static_assert(is(Metric::kCosine, kCosine) && is(Metric::kDot, kDot) &&
              is(Metric::kEuclidean, kEuclidean));
static_assert(is(DType::kF16, kF16) && is(DType::kBF16, kBF16) && is(DType::kF32, kF32) &&
              is(DType::kF64, kF64) && is(DType::kI8, kI8) && is(DType::kI64, kI64) &&
              is(DType::kU8, kU8) && is(DType::kU64, kU64) && is(DType::kBool, kBool));
static_assert(is(compute::Defect::kNotFinite, kNotFinite) && is(compute::Defect::kZero, kZero) &&
              is(compute::Defect::kTooLarge, kTooLarge) &&
              is(compute::Defect::kTooLargeToCompress, kTooLargeToCompress) &&
              is(compute::Defect::kTooSmall, kTooSmall));
static_assert(is(compute::MaskArgs::Source::kRows, kRowNumbers) &&
              is(compute::MaskArgs::Source::kFlags, kFlags) &&
              is(compute::MaskArgs::Source::kBits, kBits));
static_assert(kOk == kStatusOk && kBadQuery == kStatusBadQuery &&
              kBadRowNumber == kStatusBadRowNumber && compute::kSkipped == kStatusSkipped);
static_assert(compute::kMostCandidates == kMostCandidates && compute::kMostLayers == kMostLayers &&
              compute::kGuideWidth == kGuideWidth && 2 * compute::kMostDegree <= kMostCandidates);

Address advanced(Address address, std::size_t bytes) { return address != 0 ? address + bytes : 0; }

}  // namespace

Table::Table(const compute::RowFormat& format, std::vector<compute::Block> blocks,
             compute::Allocator& allocator, compute::Queue& queue)
    : RowTable(format, std::move(blocks)) {
  std::vector<BlockView> views;
  for (const compute::Block& block : this->blocks()) {
    if (!block.padded) {
      refuse("on Vulkan, rows must start and end at multiples of ", compute::kRowAlignment,
             " bytes");
    }
    views.push_back({address_of(block.vectors), address_of(block.norms), block.stride,
                     block.first_row, block.rows});
  }
  if (views.size() > 1) {
    const std::size_t size = views.size() * sizeof(BlockView);
    directory_ = allocator.allocate(size, compute::Purpose::kRows);
    queue.copy(directory_, compute::Buffer::borrow(views.data(), size, true));
  }
  if (format.is_coded()) {
    const std::span words(format.codebook->words);
    centre_ = allocator.allocate(words.size_bytes(), compute::Purpose::kRows);
    queue.copy(centre_, compute::Buffer::borrow(words.data(), words.size_bytes(), true));
  }
  const compute::CodeView code = format.code_view();
  view_ = {.first = views.empty() ? BlockView{} : views.front(),
           .blocks = address_of(directory_),
           .centre = address_of(centre_),
           .centre_squares = bits_as<uint>(code.centre_squares),
           .width = code.width,
           .block_count = static_cast<uint>(views.size()),
           .rows = rows(),
           .dim = format.dim,
           .metric = static_cast<uint>(format.metric)};
}

const TableView& view_of(const compute::RowTable& table) {
  return static_cast<const Table&>(table).view();  // NOLINT(*-static-cast-downcast)
}

ElementsView view_of(const compute::Matrix& matrix) {
  return {address_of(matrix.buffer), matrix.rows, matrix.cols, matrix.row_stride,
          matrix.col_stride};
}

ListsView view_of(const compute::RowLists& lists) {
  return {address_of(lists.offsets), address_of(lists.ends()), address_of(lists.rows)};
}

GraphView view_of(const compute::Graph& graph) {
  return {address_of(graph.base()), address_of(graph.upper()), address_of(graph.starts()),
          graph.shape.rows, graph.shape.m};
}

FilterView filter_of(const compute::ScanArgs& args) {
  return {address_of(args.mask), view_of(args.allow), view_of(args.exclude)};
}

QueriesView bring_queries(Commands& commands, compute::Workspace& workspace,
                          const compute::ScanArgs& args) {
  const compute::Queries& queries = args.queries;
  const uint stride = args.table->format().target_stride() * sizeof(float);
  compute::Buffer vectors = queries.vectors;
  if (vectors.host() != nullptr && !commands.has_unified_memory()) {
    vectors = commands.scratch<std::byte>(workspace, std::size_t{queries.count} * stride);
    commands.copy(vectors, queries.vectors.slice(0, vectors.size()));
  }
  return {.vectors = address_of(vectors),
          .norms = address_of(queries.norms),
          .status = address_of(queries.status),
          .call_status = address_of(args.call_status),
          .count = queries.count,
          .stride = stride};
}

QueriesView part_of(QueriesView queries, std::size_t first, std::size_t count) {
  queries.vectors = advanced(queries.vectors, first * queries.stride);
  for (Address* words : {&queries.norms, &queries.status, &queries.wanted}) {
    *words = advanced(*words, first * sizeof(uint));
  }
  queries.count = static_cast<uint>(count);
  return queries;
}

FilterView part_of(FilterView filter, std::size_t first) {
  for (ListsView* lists : {&filter.allow, &filter.exclude}) {
    lists->offsets = advanced(lists->offsets, first * sizeof(std::uint64_t));
    lists->ends = advanced(lists->ends, first * sizeof(std::uint64_t));
  }
  return filter;
}

Specialization for_scoring(const compute::RowFormat& format, bool among_rows) {
  const Metric metric = among_rows ? compute::link_metric(format.metric) : format.metric;
  return {.half_rows = static_cast<uint>(format.storage == Storage::kF16),
          .is_distance = static_cast<uint>(metric == Metric::kEuclidean),
          .codes = static_cast<uint>(format.is_coded())};
}

std::size_t usual_turns(const Commands& commands, const compute::RowFormat& format) {
  return ceil_div(format.padded_bytes() / compute::kRowAlignment, commands.team()) + 1;
}

std::size_t further_turns(const compute::RowFormat& format) { return ceil_div(format.dim, 4) + 1; }

}  // namespace nearfield::vulkan
