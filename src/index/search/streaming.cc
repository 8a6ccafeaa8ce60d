#include "index/search/streaming.h"

#include <algorithm>
#include <array>
#include <deque>
#include <span>
#include <utility>

#include "index/filter/eligibility.h"
#include "index/search/planner.h"
#include "runtime/pipeline.h"

namespace nearfield::index {
namespace {

constexpr std::size_t kMostWindowBytes = std::size_t{256} << 20;
/// Bytes a second over the bus, until the router has timed a pass.
constexpr double kUploadSpeed = 25e9;

/// Each window gets a third of the free memory, which leaves a third for scratch.
std::size_t window_rows(compute::Device& gpu, const Segment& segment) {
  const std::size_t bytes = std::min(kMostWindowBytes, gpu.allocator().available() / 3);
  return std::min<std::size_t>(bytes / block_bytes(segment.format, 1), segment.rows);
}

/// Uploads `window.rows` of the table's rows, from row `first` on.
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

/// The scans of a pass. They all run in one call, so that they share one workspace.
class Scans {
 public:
  Scans(const Streaming& pass, Cancellation& cancellation)
      : pass_(pass),
        call_(pass.gpu, std::nullopt, cancellation),
        queries_(encode_queries(call_, *pass.shards.back().segment, pass.queries, 0,
                                pass.queries.rows)) {}

  /// Scans a table after the work so far of `lane`, which holds the filters and the results.
  [[nodiscard]] Neighbors enqueue(runtime::Call& lane, const compute::RowTable& table,
                                  const RowMap& rows) {
    const QuerySplitter::Part part(pass_.splitter, pass_.queries, pass_.numbers, rows);
    compute::ScanArgs scan{.table = &table,
                           .queries = queries_,
                           .least_merit = part.query.least_merit(table.format().metric)};
    Eligibility(lane, table.rows(), queries_.count, {}, part.options.exclude).apply(lane, scan, 0);
    if (const Bitmap* allowed = part.query.allowed) {
      scan.mask = lane.upload(allowed->select(rows).words());
    }
    NeighborsOutput output(lane, Location{}, queries_.count,
                           std::min<std::size_t>(pass_.k, table.rows()), nullptr);
    scan.results = output.part(0, queries_.count);

    call_.wait(lane.queue().record());
    try {
      call_.queue().scan(scan, call_.context());
      lane.wait(call_.queue().record());
    } catch (...) {
      pass_.gpu.synchronize();  // The lane's memory is about to be reused by other calls.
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
  const std::size_t query_bytes = queries.rows * encoded_bytes(shards.back().segment->format);
  return window_rows(gpu, *shards.back().segment) > 0 &&
         query_bytes <= gpu.allocator().available() / 6;
}

runtime::Route Streaming::route() const {
  const Segment& segment = *shards.back().segment;
  const double rows = segment.rows;
  const double dim = segment.format.dim;
  const auto count = static_cast<double>(queries.rows);
  const auto bytes = static_cast<double>(segment.format.padded_bytes());
  return {gpu,
          runtime::kind_of({rows, static_cast<double>(shards.front().rows.size()), bytes, dim,
                            count, static_cast<double>(k)}),
          rows * dim * count, [&](const compute::Device& device) {
            const double scan = predict_scan(device, segment, queries.rows);
            return device.is_cpu() ? scan : std::max(scan, rows * bytes / kUploadSpeed);
          }};
}

void Streaming::pin(Cancellation& cancellation) const {
  // Pinned memory cannot be paged out, so never pin more than half of the host's.
  static const std::size_t most = runtime::cpu_device().info().total_memory.value_or(0) / 2;
  if (shards.back().segment->bytes() > most) {
    return;
  }
  for (const Block& block : shards.back().segment->blocks) {
    cancellation.check();
    block.pin(gpu);
  }
}

void Streaming::run(Merger& merger, Cancellation& cancellation) const {
  compute::Allocator& allocator = gpu.allocator();
  if (allocator.in_use(compute::Purpose::kScratch) > allocator.available() / 2) {
    static_cast<void>(runtime::drop_waiting_lanes(gpu));  // The windows need that memory more.
  }
  const Shard& streamed = shards.back();
  const compute::RowTable& table = *streamed.segment->table;
  const compute::RowFormat& format = table.format();
  const std::size_t step = std::max<std::size_t>(window_rows(gpu, *streamed.segment), 1);
  const auto uploads = ceil_div<std::size_t>(table.rows(), step);
  std::array<compute::Block, 2> windows;
  for (compute::Block& window : std::span(windows).first(std::min(uploads, windows.size()))) {
    const compute::Buffer memory = allocator.allocate(block_bytes(format, step));
    window = {.vectors = memory,
              .norms = memory.from(step * format.padded_bytes()),
              .stride = format.padded_bytes()};
  }

  Scans scans(*this, cancellation);
  runtime::Call first_lane(gpu, std::nullopt, cancellation);
  first_lane.keep(streamed.segment);
  std::deque<std::pair<Neighbors, RowMap>> under_way;
  runtime::Pipeline pipeline(first_lane, true, [&](std::size_t /*end*/) {
    merger.add(under_way.front().first, under_way.front().second);
    under_way.pop_front();
  });
  const std::size_t resident = shards.size() - 1;
  pipeline.run(
      resident + uploads, 1, [&](runtime::Call& lane, std::size_t turn, std::size_t /*one*/) {
        if (turn < resident) {
          const auto& [segment, rows] = shards.front();
          lane.wait(segment->ready);
          under_way.emplace_back(scans.enqueue(lane, *segment->table, rows), rows);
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
