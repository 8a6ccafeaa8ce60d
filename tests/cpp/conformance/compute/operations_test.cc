// The Device interface by itself, with every buffer guarded. The rest of the suite reaches it
// through the index, whose own buffers would hide a stray write.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "index/arrays/access.h"
#include "index/placement/corpus_impl.h"
#include "index/search/query.h"
#include "support/device_test.h"
#include "support/operation.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Operations);

using compute::Buffer;
using Words = std::vector<std::uint32_t>;

template <class T>
GuardedMemory holding(compute::Device& device, const std::vector<T>& values) {
  return GuardedMemory::holding(device, std::as_bytes(std::span(values)));
}

Buffer norms_of(compute::Device& device, const Vectors& rows) {
  std::vector<float> norms(rows.rows());
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    norms[row] = static_cast<float>(length(rows[row]));
  }
  return holding(device, norms).buffer();
}

compute::Queries encode_queries(compute::Device& device, Operation& operation,
                                const Vectors& queries, Metric metric) {
  const std::size_t count = queries.rows();
  const std::size_t stride =
      compute::query_stride(static_cast<std::uint32_t>(queries.dim())) * sizeof(float);
  compute::Queries encoded{.vectors = GuardedMemory(device, count * stride).buffer(),
                           .norms = GuardedMemory(device, count * sizeof(float)).buffer(),
                           .status = GuardedMemory(device, count * sizeof(kOk)).buffer(),
                           .count = static_cast<std::uint32_t>(count)};
  const compute::EncodeArgs args{.source = matrix_of(upload(device, queries)),
                                 .encoding = {.normalize = metric == Metric::kCosine},
                                 .vectors = encoded.vectors,
                                 .stride = stride,
                                 .norms = encoded.norms,
                                 .status = encoded.status};
  operation.queue().encode(args, operation.context());
  operation.finish();
  return encoded;
}

TEST_P(Operations, CopyAndFillTouchExactlyTheirBytes) {
  Operation operation(device());
  const GuardedMemory from = holding<std::uint8_t>(device(), {1, 2, 3});
  const GuardedMemory to(device(), 6, 9, 1);
  operation.queue().fill(to.buffer().slice(1, 4), 7);
  operation.queue().copy(to.buffer().from(2), from.buffer().from(1));
  const compute::EventPtr event = operation.queue().record();
  operation.finish();
  EXPECT_TRUE(compute::is_done(event));
  EXPECT_EQ(to.read<std::uint8_t>(), (std::vector<std::uint8_t>{9, 7, 2, 3, 7, 9}));
}

TEST_P(Operations, EncodePadsRowsWithZerosAndReportsTheFirstFault) {
  const Vectors rows{{3, 4, 0}, {0, 7e4F, 0}, {0, 0, 0}, {NAN, 1, 1}, {0, -2, 0}};
  const GuardedMemory vectors(device(), 5 * compute::kRowAlignment);
  const GuardedMemory norms(device(), 5 * sizeof(float));
  const GuardedMemory status(device(), 5 * sizeof(kOk));
  const GuardedMemory fault = holding(device(), std::vector{compute::kNoDefect});
  const compute::EncodeArgs args{.source = matrix_of(upload(device(), rows, {.gap = 1})),
                                 .encoding = {.storage = Storage::kF16, .reject_zero = true},
                                 .vectors = vectors.buffer(),
                                 .stride = compute::kRowAlignment,
                                 .norms = norms.buffer(),
                                 .status = status.buffer(),
                                 .first_defect = fault.buffer(),
                                 .first_row = 100};
  Operation operation(device());
  operation.queue().encode(args, operation.context());

  const auto halves = vectors.read<std::uint16_t>();
  const MatrixView stored = MatrixView::of(halves.data(), DType::kF16, 5, 8);
  EXPECT_TRUE(has_bits(stored.slice(0, 1), {{3, 4, 0, 0, 0, 0, 0, 0}}));
  EXPECT_TRUE(has_bits(stored.slice(4, 1), {{0, -2, 0, 0, 0, 0, 0, 0}}));
  const auto lengths = norms.read<float>();
  EXPECT_EQ(lengths[0], 5);
  EXPECT_TRUE(std::isnan(lengths[1]) && std::isnan(lengths[2]) && std::isnan(lengths[3]));
  EXPECT_EQ(status.read<std::int32_t>(), (std::vector{kOk, kBadQuery, kBadQuery, kBadQuery, kOk}));
  EXPECT_EQ(fault.read<compute::DefectWord>()[0],
            compute::defect_word(101, compute::Defect::kTooLarge));
}

TEST_P(Operations, ScanAndScoreReadNothingOutsideBlocksOfAnyLayout) {
  const Vectors queries = random().vectors(batch(), 24);
  std::size_t turn = 0;
  for (const auto [metric, storage] : kFormats) {
    const DType dtype = compute::dtype_for(storage);
    const Layout layout = turn++ < 3 || !is_open() ? Layout{dtype} : Layout{dtype, 1, 1};
    Vectors rows(0, 24);
    std::vector<compute::Block> blocks;
    for (const std::size_t count : sizes({3, 257, 1, 2'999, 90}, {3, 257, 1, 40})) {
      const Vectors part = as_stored(random().vectors(count, 24), {Metric::kDot, storage});
      const MatrixView view = upload(device(), part, layout);
      blocks.push_back({.vectors = buffer_of(view),
                        .norms = norms_of(device(), part),
                        .first_row = static_cast<std::uint32_t>(rows.rows()),
                        .rows = static_cast<std::uint32_t>(count),
                        .stride = static_cast<std::size_t>(view.row_stride),
                        .padded = layout.gap == 0});
      rows = rows.followed_by(part);
    }
    Operation operation(device());
    const auto table = device().make_table({metric, storage, 24}, blocks, operation.queue());
    const compute::Queries encoded = encode_queries(device(), operation, queries, metric);
    const Buffer mask = holding(device(), Words(ceil_div(rows.rows(), 32), 0xAAAA'AAAA)).buffer();
    const Neighbors out = guarded_neighbors(device(), queries.rows(), 10);
    const auto scores = guarded_array<float>(device(), queries.rows(), rows.rows());
    operation.queue().scan(
        {.table = table.get(), .queries = encoded, .mask = mask, .results = results_of(out)},
        operation.context());
    operation.queue().score({table.get(), encoded, buffer_of(scores.view())}, operation.context());
    operation.finish();

    const Oracle oracle(rows, {.metric = metric});
    const auto is_odd = [](std::size_t /*query*/, std::size_t row) { return row % 2 == 1; };
    EXPECT_TRUE(oracle.accepts(out, queries, {.is_eligible = is_odd}));
    EXPECT_TRUE(oracle.accepts(scores, queries));
  }
}

TEST_P(Operations, MaskSetsAndClearsBitsFromEverySource) {
  using Source = compute::MaskArgs::Source;
  const GuardedMemory bits = holding(device(), Words{0, 0});
  const GuardedMemory status = holding(device(), std::vector{kOk});
  Operation operation(device());
  const auto apply = [&](Source kind, const MatrixView& host, bool value) {
    const MatrixView source = on_device(host);
    operation.queue().mask({bits.buffer(), 40, kind, matrix_of(source), value, status.buffer()},
                           operation.context());
    const Words words = bits.read<std::uint32_t>();
    return Words{words[0], words[1] & 0xFFU};
  };
  std::vector<std::uint8_t> flags(40);
  flags[1] = flags[39] = 2;
  EXPECT_EQ(apply(Source::kRows, MatrixView::of(RowNumbers{0, -1, 33}), true), (Words{1, 2}));
  EXPECT_EQ(apply(Source::kFlags, MatrixView::of(flags), true), (Words{3, 0x82}));
  EXPECT_EQ(apply(Source::kBits, MatrixView::of(Words{1}), false), (Words{2, 0x82}));
  EXPECT_EQ(apply(Source::kBits, MatrixView::of(Words{8, 1, 5}), true), (Words{10, 0x83}));
  EXPECT_EQ(status.read<std::int32_t>()[0], kOk);
  EXPECT_EQ(apply(Source::kRows, MatrixView::of(RowNumbers{40, 3}), false), (Words{2, 0x83}));
  EXPECT_EQ(status.read<std::int32_t>()[0], kBadRowNumber);
}

TEST_P(Operations, ListSortsEachQuerysRowsAndFlagsBadNumbers) {
  using compute::kNoRow;
  const RowNumbers numbers{7, -1, 2, 9, 10, 0};
  const MatrixView source = on_device(MatrixView::of(numbers.data(), 2, 3));
  const GuardedMemory offsets(device(), 3 * sizeof(std::uint64_t));
  const GuardedMemory rows(device(), 6 * sizeof(std::uint32_t));
  const GuardedMemory status = holding(device(), std::vector{kOk, kOk});
  Operation operation(device());
  operation.queue().list(
      {matrix_of(source), 10, {offsets.buffer(), rows.buffer(), 3}, status.buffer()},
      operation.context());
  EXPECT_EQ(offsets.read<std::uint64_t>(), (std::vector<std::uint64_t>{0, 3, 6}));
  EXPECT_EQ(rows.read<std::uint32_t>(), (Words{2, 7, kNoRow, 0, 9, kNoRow}));
  EXPECT_EQ(status.read<std::int32_t>(), (std::vector{kOk, kBadRowNumber}));
}

TEST_P(Operations, ScoreGivesNanForAQueryWhoseStatusIsBad) {
  const Vectors rows{{1, 0}, {0, 2}};
  const Corpus corpus = make_corpus(rows, {.metric = Metric::kDot});
  const auto version = detail::Access::impl(corpus).placement.version();
  const index::Segment& segment = *version->shards.front().segment;
  Cancellation never;
  runtime::Call call(device(), std::nullopt, never);
  call.wait(segment.ready);
  compute::ScoreArgs args{.table = segment.table.get(),
                          .queries = index::encode_queries(call, segment, rows.view(), 0, 2),
                          .scores = call.scratch<float>(4)};
  const std::vector status{kBadQuery, kOk};
  args.queries.status = call.upload(std::span(status));
  call.queue().score(args, call.context());
  const auto scores = call.read_back<float>(args.scores);
  EXPECT_TRUE(std::isnan(scores[0]) && std::isnan(scores[1]));
  EXPECT_EQ(scores[3], 4);
}

}  // namespace
}  // namespace nearfield::test
