#include "index/streaming.h"

#include <algorithm>
#include <array>
#include <deque>
#include <span>
#include <utility>

#include "index/layout.h"
#include "index/outputs.h"
#include "index/planner.h"
#include "index/queries.h"
#include "runtime/pipeline.h"

namespace nearfield::index {
namespace {

constexpr std::size_t kMostWindowBytes = std::size_t{256} << 20;
/// Bytes a second over the bus, until the router has timed a pass.
constexpr double kUploadSpeed = 25e9;

/// Each window gets a third of what is free, and the scans the rest.
std::size_t window_rows(compute::Device& gpu, const detail::Snapshot& snapshot) {
  const std::size_t bytes = std::min(kMostWindowBytes, gpu.allocator().available() / 3);
  return std::min<std::size_t>(bytes / extent_bytes(snapshot.format(), 1), snapshot.rows());
}

/// Fills `window` with as many rows as it has, from row `first` on.
void upload(runtime::Call& call, const compute::RowTable& table, std::size_t first,
            const compute::Block& window) {
  for (const compute::Block& block : table.blocks()) {
    const std::size_t begin = std::max<std::size_t>(first, block.first_row);
    const std::size_t end =
        std::min<std::size_t>(first + window.rows, block.first_row + block.rows);
    if (begin >= end) {
      continue;
    }
    const auto copy = [&](const compute::Buffer& to, const compute::Buffer& from,
                          std::size_t each) {
      call.queue().copy(to.from((begin - first) * each),
                        from.slice((begin - block.first_row) * each, (end - begin) * each));
    };
    copy(window.vectors, block.vectors, block.stride);
    copy(window.norms, block.norms, sizeof(float));
  }
}

/// The scans of a pass. They take turns in one call, so that one workspace serves them all.
class Scans {
 public:
  Scans(const Streaming& pass, Cancellation& cancellation)
      : pass_(pass),
        call_(pass.gpu, std::nullopt, cancellation),
        queries_(encode_queries(call_, *pass.pieces.back().snapshot, pass.queries, 0,
                                pass.queries.rows)) {}

  /// Scans a table after the work so far of `lane`, which brings the filters and takes the results.
  [[nodiscard]] Neighbors enqueue(runtime::Call& lane, const compute::RowTable& table,
                                  const RowMap& rows) {
    Mask mask;
    if (const Subset* subset = pass_.request.subset()) {
      mask = subset->select(rows);
      mask.bits = lane.upload(mask.bits.host(), mask.bits.size());
    }
    const LocalLists excluded = pass_.request.excluded(rows, pass_.numbers);
    compute::ScanArgs scan{.table = &table, .queries = queries_, .least_merit = pass_.least_merit};
    Eligibility(lane, table.rows(), queries_.count, {}, excluded.filter(), nullptr, mask)
        .apply(lane, scan, 0);
    NeighborsOutput output(lane, Location{}, queries_.count,
                           std::min<std::size_t>(pass_.k, table.rows()), nullptr);
    scan.results = output.part(0, queries_.count);

    call_.wait(lane.queue().record());
    try {
      call_.queue().scan(scan, call_.context());
      lane.wait(call_.queue().record());
    } catch (...) {
      pass_.gpu.synchronize();  // The lane's memory is about to be free for other calls.
      throw;
    }
    return output.arrays();
  }

 private:
  const Streaming& pass_;
  runtime::Call call_;
  compute::Queries queries_;
};

}  // namespace

bool Streaming::is_possible() const {
  const std::size_t query_bytes = queries.rows * encoded_bytes(pieces.back().snapshot->format());
  return window_rows(gpu, *pieces.back().snapshot) > 0 &&
         query_bytes <= gpu.allocator().available() / 6;
}

runtime::Route Streaming::route() const {
  const detail::Snapshot& snapshot = *pieces.back().snapshot;
  const double rows = snapshot.rows();
  const double dim = snapshot.format().dim;
  const auto count = static_cast<double>(queries.rows);
  const auto bytes = static_cast<double>(snapshot.format().padded_bytes());
  return {gpu,
          runtime::kind_of({rows, static_cast<double>(pieces.front().rows.size()), bytes, dim,
                            count, static_cast<double>(k)}),
          rows * dim * count, [&](const compute::Device& device) {
            const double scan = predict_scan(device, snapshot, queries.rows);
            return device.is_cpu() ? scan : std::max(scan, rows * bytes / kUploadSpeed);
          }};
}

void Streaming::pin(Cancellation& cancellation) const {
  // The system cannot page out what is pinned.
  static const std::size_t most = runtime::cpu_device().info().total_memory.value_or(0) / 2;
  if (pieces.back().snapshot->bytes() > most) {
    return;
  }
  for (const auto& extent : pieces.back().snapshot->extents) {
    cancellation.check();
    extent->pin(gpu);
  }
}

void Streaming::run(Merger& merger, Cancellation& cancellation) const {
  compute::Allocator& allocator = gpu.allocator();
  if (allocator.in_use(compute::Purpose::kScratch) > allocator.available() / 2) {
    static_cast<void>(runtime::drop_waiting_lanes(gpu));  // The windows need that memory more.
  }
  const Piece& streamed = pieces.back();
  const compute::RowTable& table = *streamed.snapshot->table;
  const compute::RowFormat& format = table.format();
  const std::size_t step = std::max<std::size_t>(window_rows(gpu, *streamed.snapshot), 1);
  const auto uploads = ceil_div<std::size_t>(table.rows(), step);
  std::array<compute::Block, 2> windows;
  for (compute::Block& window : std::span(windows).first(std::min(uploads, windows.size()))) {
    const compute::Buffer memory = allocator.allocate(extent_bytes(format, step));
    window = {.vectors = memory,
              .norms = memory.from(vector_bytes(format, step)),
              .stride = format.padded_bytes()};
  }

  Scans scans(*this, cancellation);
  runtime::Call first_lane(gpu, std::nullopt, cancellation);
  first_lane.keep(streamed.snapshot);
  std::deque<std::pair<Neighbors, RowMap>> under_way;
  runtime::Pipeline pipeline(first_lane, true, [&](std::size_t /*end*/) {
    merger.add(under_way.front().first, under_way.front().second);
    under_way.pop_front();
  });
  const std::size_t resident = pieces.size() - 1;
  pipeline.run(
      resident + uploads, 1, [&](runtime::Call& lane, std::size_t turn, std::size_t /*one*/) {
        if (turn < resident) {
          const auto& [snapshot, rows] = pieces.front();
          lane.wait(snapshot->ready);
          under_way.emplace_back(scans.enqueue(lane, *snapshot->table, rows), rows);
          return;
        }
        const std::size_t first = (turn - resident) * step;
        compute::Block& window = windows[(turn - resident) % windows.size()];
        window.rows = static_cast<std::uint32_t>(std::min(step, table.rows() - first));
        upload(lane, table, first, window);
        const RowMap rows(streamed.rows.to_global(static_cast<std::uint32_t>(first)), window.rows);
        under_way.emplace_back(
            scans.enqueue(lane, *gpu.make_table(format, {window}, lane.queue()), rows), rows);
      });
  pipeline.finish();
}

}  // namespace nearfield::index
