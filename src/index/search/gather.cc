// Reads stored rows by their numbers.
#include <algorithm>
#include <limits>
#include <type_traits>
#include <vector>

#include "index/arrays/checks.h"
#include "index/search/host_arrays.h"
#include "index/search/search.h"
#include "index/segment/verification.h"
#include "runtime/pipeline.h"

namespace nearfield::index {
namespace {

std::size_t rows_per_step(std::size_t dim) { return runtime::kStepBytes / (dim * sizeof(float)); }

// T is float, or uint8_t for packed bits. `out` is the options' own, which only floats have.

template <class T>
Array<T> gather_segment(const Segment& segment, const MatrixView& rows,
                        const GatherOptions& options, const Array<T>* out,
                        Cancellation& cancellation) {
  const std::size_t dim = segment.format.dim;
  const std::size_t total = rows.rows * rows.cols;
  const Location location =
      Destination(rows.location, options.output, options.out).on(*segment.device);
  runtime::Call call(*segment.device,
                     runtime::stream_for(options.stream, {rows.location, location}), cancellation);
  call.wait(segment.ready);
  verify_rows(segment, cancellation, rows);

  MatrixOutput output(call, location, total, dim, out);
  const auto decode = [&](runtime::Call& lane, const MatrixView& numbers, std::size_t first) {
    const compute::DecodeArgs args{.table = segment.table.get(),
                                   .rows = lane.input(numbers),
                                   .normalize = options.normalize,
                                   .vectors = output.part(lane, first, numbers.rows * numbers.cols),
                                   .as_bytes = std::is_same_v<T, std::uint8_t>};
    lane.queue().decode(args, lane.context());
  };
  if (location == call.device().location()) {
    decode(call, rows, 0);
  } else {
    const MatrixView column = as_column(call, rows);
    runtime::Pipeline pipeline(call, true);
    pipeline.run(total, rows_per_step(dim),
                 [&](runtime::Call& lane, std::size_t first, std::size_t count) {
                   decode(lane, column.slice(first, count), first);
                 });
    pipeline.finish();
  }
  return output.close();
}

template <class T>
void gather_shards(Shards shards, std::span<const std::int64_t> rows, bool normalize, T* out,
                   Cancellation& cancellation) {
  for (const Shard& shard : shards) {
    std::vector<std::uint32_t> local;
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < rows.size(); ++place) {
      if (const std::uint32_t row = shard.rows.to_local(static_cast<std::uint32_t>(rows[place]));
          row != compute::kNoRow) {
        local.push_back(row);
        places.push_back(place);
      }
    }
    if (local.empty()) {
      continue;
    }
    cancellation.check();
    const Array<T> vectors = gather_segment<T>(*shard.segment, MatrixView::of(local),
                                               {.normalize = normalize}, nullptr, cancellation);
    for (std::size_t i = 0; i < places.size(); ++i) {
      std::ranges::copy(vectors.row(i), out + places[i] * vectors.cols());
    }
  }
}

template <class T>
Array<T> gather_sharded(const CorpusImpl& corpus, Shards shards, const MatrixView& rows,
                        const GatherOptions& options, const Array<T>* out,
                        Cancellation& cancellation) {
  runtime::Call host(runtime::cpu_device(), options.stream, cancellation);
  const HostNumbers given(host, rows, corpus.rows, "rows");
  const Location location =
      Destination(rows.location, options.output, options.out).on(corpus.devices);
  runtime::Call call = delivering_call(corpus.devices, location, options.stream, cancellation);

  const std::size_t dim = corpus.format.dim;
  const std::span numbers(given.numbers);
  MatrixOutput output(call, location, numbers.size(), dim, out);
  auto bad = given.out_of_range.begin();
  for (std::size_t first = 0; first < numbers.size(); first += rows_per_step(dim)) {
    const std::size_t count = std::min(rows_per_step(dim), numbers.size() - first);
    output.write(first, count, [&](T* part) {
      std::fill_n(part, count * dim, T{0});
      gather_shards(shards, numbers.subspan(first, count), options.normalize, part, cancellation);
      for (; bad != given.out_of_range.end() && *bad < first + count; ++bad) {
        std::fill_n(part + (*bad - first) * dim, dim, std::numeric_limits<T>::quiet_NaN());
      }
    });
  }
  return output.close();
}

template <class T>
Array<T> gather_as(const CorpusImpl& corpus, const MatrixView& rows, const GatherOptions& options,
                   const Array<T>* out, Cancellation& cancellation) {
  check_row_numbers(rows, corpus.rows, "rows");
  if (options.normalize && corpus.format.metric == Metric::kHamming) {
    refuse("packed bits cannot be normalized; leave normalize unset under the hamming metric");
  }
  const bool on_gpu = Destination(rows.location, options.output, options.out).involves_gpu();
  const Placement::Options placing{.prefers_host = !on_gpu,
                                   .verifying = Placement::Verifying::kByCaller};
  return corpus.placement.run(placing, cancellation, [&](const auto& attempt) {
    return attempt.is_direct(on_gpu)
               ? gather_segment(*attempt.shards.front().segment, rows, options, out, cancellation)
               : gather_sharded(corpus, attempt.shards, rows, options, out, cancellation);
  });
}

}  // namespace

void gather_from(Shards shards, std::span<const std::int64_t> rows, bool normalize, float* out,
                 Cancellation& cancellation) {
  gather_shards(shards, rows, normalize, out, cancellation);
}

Array<float> gather(const CorpusImpl& corpus, const MatrixView& rows, const GatherOptions& options,
                    Cancellation& cancellation) {
  return gather_as(corpus, rows, options, options.out, cancellation);
}

Array<std::uint8_t> gather_bits(const CorpusImpl& corpus, const MatrixView& rows,
                                const GatherOptions& options, Cancellation& cancellation) {
  if (corpus.format.metric != Metric::kHamming) {
    refuse("gather_bits needs the hamming metric, but this corpus has ",
           to_string(corpus.format.metric));
  }
  if (options.out != nullptr) {
    refuse("out holds floats, so packed bits cannot be gathered into it");
  }
  return gather_as<std::uint8_t>(corpus, rows, options, nullptr, cancellation);
}

}  // namespace nearfield::index
