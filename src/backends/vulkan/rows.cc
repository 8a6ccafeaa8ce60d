// The operations that convert rows and row numbers.
#include <algorithm>

#include "backends/vulkan/operations.h"
#include "backends/vulkan/runs.h"
#include "backends/vulkan/views.h"

namespace nearfield::vulkan {
namespace {

Specialization reading(const compute::Matrix& source, Storage storage = Storage::kF32) {
  return {.half_rows = static_cast<uint>(storage == Storage::kF16),
          .source_type = static_cast<uint>(source.dtype),
          .codes = static_cast<uint>(compute::is_compressed(storage))};
}

ElementsView rows_of(const compute::Matrix& matrix, std::size_t first, std::size_t count) {
  ElementsView view = view_of(matrix);
  view.data += static_cast<std::int64_t>(first) * view.row_stride;
  view.rows = count;
  return view;
}

}  // namespace

void record(Commands& commands, compute::Workspace& workspace, const compute::EncodeArgs& args) {
  // A row's number and its Defect share 32 bits.
  constexpr std::size_t kMostRows = std::size_t{1} << 29;
  const compute::Buffer found =
      args.first_defect ? commands.scratch<uint>(workspace, 1) : compute::Buffer();
  for (std::size_t first = 0; first < args.source.rows; first += kMostRows) {
    const std::size_t count = std::min(kMostRows, args.source.rows - first);
    commands.fill(found, 0xFF);
    commands.run_threads(
        shaders::encode, reading(args.source, args.encoding.storage), count * commands.team(),
        EncodeArguments{.source = rows_of(args.source, first, count),
                        .vectors = address_of(args.vectors.from(first * args.stride)),
                        .norms = address_of(args.norms.from(first * sizeof(float))),
                        .status = address_of(args.status.from(first * sizeof(std::int32_t))),
                        .first_defect = address_of(found),
                        .stride = static_cast<uint>(args.stride),
                        .normalize = static_cast<uint>(args.encoding.normalize),
                        .reject_zero = static_cast<uint>(args.encoding.reject_zero),
                        .reject_tiny = static_cast<uint>(args.encoding.reject_tiny),
                        .code_limit = args.encoding.code_limit,
                        .padding = 0});
    commands.run(
        shaders::note_defect, {}, found ? 1 : 0,
        DefectArguments{address_of(found), address_of(args.first_defect), args.first_row + first});
  }
}

void record(Commands& commands, compute::Workspace& /*workspace*/,
            const compute::QuantizeArgs& args) {
  const compute::RowFormat& format = args.table->format();
  const std::size_t bytes =
      args.makes_targets ? format.target_stride() * sizeof(float) : format.padded_bytes();
  const float stretch = format.codebook->stretch;
  commands.run_threads(
      shaders::quantize, {}, std::size_t{args.count} * commands.team(),
      QuantizeArguments{.table = view_of(*args.table),
                        .vectors = address_of(args.vectors),
                        .codes = address_of(args.codes),
                        .norms = address_of(args.norms),
                        .count = args.count,
                        .vector_bytes = compute::query_stride(format.dim) * uint{sizeof(float)},
                        .code_bytes = static_cast<uint>(bytes),
                        .makes_targets = static_cast<uint>(args.makes_targets),
                        .stretch = args.makes_targets ? 1 / stretch : stretch,
                        .padding = 0});
}

void record(Commands& commands, compute::Workspace& /*workspace*/,
            const compute::DecodeArgs& args) {
  commands.run_threads(args.table->format().is_coded() ? shaders::decode_codes : shaders::decode,
                       reading(args.rows, args.table->format().storage),
                       args.rows.rows * args.rows.cols * commands.team(),
                       DecodeArguments{.table = view_of(*args.table),
                                       .rows = view_of(args.rows),
                                       .vectors = address_of(args.vectors),
                                       .normalize = static_cast<uint>(args.normalize),
                                       .stretch = 1 / args.table->format().code_view().stretch});
}

void record(Commands& commands, compute::Workspace& /*workspace*/, const compute::MaskArgs& args) {
  using Source = compute::MaskArgs::Source;
  const auto words = ceil_div<std::size_t>(args.row_count, 32);
  std::size_t items = args.source.rows * args.source.cols;
  if (args.kind != Source::kRows) {
    items = args.kind == Source::kFlags ? words : std::min(words, args.source.cols);
  }
  commands.run_threads(shaders::mask, reading(args.source), items,
                       MaskArguments{.source = view_of(args.source),
                                     .bits = address_of(args.bits),
                                     .call_status = address_of(args.call_status),
                                     .items = items,
                                     .row_count = args.row_count,
                                     .kind = static_cast<uint>(args.kind),
                                     .value = static_cast<uint>(args.value)});
}

void record(Commands& commands, compute::Workspace& workspace, const compute::ListArgs& args) {
  const std::size_t cols = args.source.cols;
  const std::size_t part =
      queries_per_part(commands, workspace, args.source.rows,
                       (cols + 1) * sizeof(compute::Key) + tiles_of(cols).bytes_to_merge(cols));
  for (std::size_t first = 0; first < args.source.rows; first += part) {
    const compute::Workspace::Scope scope(workspace);
    const std::size_t count = std::min(part, args.source.rows - first);
    const Address keys = allocate_runs(commands, workspace, count, {1, cols}).keys;
    commands.run_threads(
        shaders::list_keys, reading(args.source), count * cols,
        ListKeysArguments{.source = rows_of(args.source, first, count),
                          .keys = keys,
                          .status = address_of(args.status.from(first * sizeof(std::int32_t))),
                          .row_count = args.row_count,
                          .skip_padding = static_cast<uint>(args.skip_padding)});
    commands.run_threads(shaders::list_rows, {}, std::max(count * cols, count + 1),
                         ListRowsArguments{.runs = sort(commands, workspace, keys, count, cols),
                                           .lists = view_of(args.lists),
                                           .first_query = first,
                                           .count = static_cast<uint>(count),
                                           .cols = static_cast<uint>(cols)});
  }
}

}  // namespace nearfield::vulkan
