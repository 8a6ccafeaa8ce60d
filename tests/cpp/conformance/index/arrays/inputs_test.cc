// Input of every type and layout, on the host and on the device, and where results go.
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "support/device_test.h"
#include "support/operation.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Inputs);
NEARFIELD_DEVICE_SUITE(Outputs);
NEARFIELD_DEVICE_SUITE(Streams);

using enum DType;
constexpr std::array kTypes{kF16, kBF16, kF32, kF64, kI8,  kI16, kI32,
                            kI64, kU8,   kU16, kU32, kU64, kBool};

/// Whole numbers that `dtype` holds exactly.
Vectors values_for(DType dtype, Random& random, std::size_t rows, std::size_t dim) {
  const int low = dtype >= kU8 ? 0 : -120;
  return random.integers(rows, dim, low, dtype == kBool ? 1 : low + 240);
}

TEST_P(Inputs, EveryTypeIsReadAsFloat) {
  const Format format{.metric = Metric::kEuclidean};
  for (const DType dtype : kTypes) {
    SCOPED_TRACE(static_cast<int>(dtype));
    const Vectors rows = values_for(dtype, random(), 50, 7);
    const Vectors queries = values_for(dtype, random(), 3, 7);
    for (compute::Device* place : places()) {
      const Corpus corpus(upload(*place, rows, {dtype, 1, 1}), options_for(format));
      EXPECT_TRUE(has_bits(gather_all(corpus), rows));
      const Neighbors found = search(corpus, upload(*place, queries, {dtype, 1, 1}), 10);
      EXPECT_TRUE(Oracle(rows, format).accepts(found, queries));
    }
  }
}

TEST_P(Inputs, AnyStridesAreReadAsIfContiguous) {
  const Vectors rows = random().vectors(sized(3'001, 45), 11);
  const Vectors queries = random().vectors(batch(), 11);
  const Corpus corpus = make_corpus(rows);
  const Oracle oracle(rows, {});
  for (compute::Device* place : places()) {
    for (const MatrixView& view : strided_views(rows.view())) {
      EXPECT_TRUE(
          has_bits(gather_all(Corpus(upload(*place, view), options_for({}))), Vectors(view)));
    }
    for (const MatrixView& view : strided_views(queries.view())) {
      EXPECT_TRUE(oracle.accepts(search(corpus, upload(*place, view), 10), Vectors(view)));
    }
  }
}

TEST_P(Inputs, HostArraysMayBeMisaligned) {
  const Vectors rows = random().vectors(20, 9);
  const MatrixView misaligned = upload(*places().front(), rows.view(), 1);
  const Corpus corpus(misaligned, options_for({}));
  EXPECT_TRUE(Oracle(rows, {}).accepts(corpus.search(misaligned), rows));
}

TEST_P(Inputs, HalfRowsAreStoredAsTheyAreUnderCosine) {
  const Vectors rows =
      as_stored(random().vectors(300, 9).scaled(30), {Metric::kDot, Storage::kF16});
  for (compute::Device* place : places()) {
    const Corpus corpus(upload(*place, rows, {kF16}), options_for({.storage = Storage::kF16}));
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_TRUE(is_exact(corpus, Oracle(rows, {}), random().vectors(batch(), 9)));
  }
}

TEST_P(Inputs, RowsThatTakeSeveralStagingBuffersArriveIntact) {
  const Vectors rows = random().vectors(sized(40'001, 50), 500);
  EXPECT_TRUE(has_bits(gather_all(make_corpus(rows)), rows));
}

TEST_P(Inputs, ABadQueryOnAGpuGetsAStatusAndSparesTheOthers) {
  const Vectors rows = random().vectors(sized(2'000, 300), 6);
  const Corpus corpus = make_corpus(rows);
  for (const std::size_t count : Sizes{4, batch()}) {
    Vectors queries = random().vectors(count, 6);
    queries[0][5] = NAN;
    queries[2][0] = -INFINITY;
    queries.set_row(3, Vectors(1, 6)[0]);
    if (!is_gpu()) {
      EXPECT_ERROR(corpus.search(on_device(queries.view())), .row = 0);
      continue;
    }
    std::vector status{kBadQuery, kOk, kBadQuery, kBadQuery};
    status.resize(count, kOk);
    const auto is_good = [&](std::size_t query, std::size_t /*row*/) {
      return status[query] == kOk;
    };
    for (const std::size_t k : {10, 1'025}) {
      const Neighbors found = search(corpus, on_device(queries.view()), k);
      EXPECT_EQ(to_vector(found.status), status);
      EXPECT_TRUE(Oracle(rows, {}).accepts(found, queries, {k, is_good}));
    }
    const Matches matches = corpus.within(on_device(queries.view()), 0.9F);
    EXPECT_EQ(to_vector(matches.status), status);
    EXPECT_TRUE(Oracle(rows, {}).accepts(matches, queries, {0, is_good, 0.9F}));
  }
}

TEST_P(Inputs, ABadRowNumberOnAGpuGetsAStatusForTheQueriesItConcerns) {
  const Corpus corpus = make_corpus(random().vectors(300, 4));
  for (const std::size_t count : both_paths()) {
    const MatrixView queries = on_device(random().vectors(count, 4).view());
    RowNumbers numbers(count, 5);
    numbers[1] = count == 2 ? 300 : -2;
    const MatrixView lists = on_device(MatrixView::of(numbers.data(), count, 1));
    if (!is_gpu()) {
      EXPECT_ERROR(corpus.search(queries, 1, {.allow = RowFilter::rows(lists)}));
      continue;
    }
    const Neighbors all = search(corpus, queries, 3, {.exclude = RowFilter::rows(lists)});
    EXPECT_EQ(to_vector(all.status), std::vector(count, kBadRowNumber));
    EXPECT_EQ(to_vector(all.rows), RowNumbers(count * 3, -1));

    const Neighbors one = search(corpus, queries, 1, {.allow = RowFilter::per_query(lists)});
    std::vector status(count, kOk);
    status[1] = kBadRowNumber;
    numbers[1] = -1;
    EXPECT_EQ(to_vector(one.status), status);
    EXPECT_EQ(to_vector(one.rows), numbers);
  }
}

TEST_P(Outputs, FollowTheInputUnlessToldOtherwise) {
  const Vectors rows = random().vectors(30, 4);
  const Vectors queries = random().vectors(3, 4);
  const Corpus corpus = make_corpus(rows);
  const Oracle oracle(rows, {});
  for (compute::Device* place : places()) {
    const MatrixView input = upload(*place, queries);
    const MatrixView numbers = upload(*place, MatrixView::of(first_rows(30)));
    for (const auto& [output, location] :
         {std::pair{Output::kAuto, place->location()}, std::pair{Output::kHost, Location{}},
          std::pair{Output::kDevice, (is_open() ? device() : *place).location()}}) {
      const Neighbors found = corpus.search(input, 10, {.output = output});
      const Array<float> scores = corpus.scores(input, {.output = output});
      const Array<float> gathered = corpus.gather(numbers, {.output = output});
      for (const Location actual :
           {found.rows.location(), found.scores.location(), found.counts.location(),
            found.status.location(), scores.location(), gathered.location()}) {
        EXPECT_EQ(actual, location);
      }
      EXPECT_TRUE(oracle.accepts(found, queries));
      EXPECT_TRUE(oracle.accepts(scores, queries));
      EXPECT_TRUE(has_bits(gathered.to_host().view(), rows));
    }
  }
}

TEST_P(Outputs, OwnTheirMemory) {
  const Vectors rows = random().vectors(50, 4);
  const Vectors queries = random().vectors(8, 4);
  for (compute::Device* place : places()) {
    std::vector<Neighbors> results;
    {
      const Corpus corpus = make_corpus(rows);
      for (std::size_t query = 0; query < queries.rows(); ++query) {
        results.push_back(corpus.search(upload(*place, queries.slice(query, 1))));
      }
    }
    trim();
    for (std::size_t query = 0; query < queries.rows(); ++query) {
      EXPECT_TRUE(Oracle(rows, {}).accepts(results[query], queries.slice(query, 1)));
    }
  }
}

TEST_P(Streams, ASearchRunsBetweenItsProducerAndItsConsumer) {
  const Vectors rows = random().vectors(sized(5'000, 300), 8);
  const Corpus corpus = make_corpus(rows);
  for (const std::size_t count : both_paths()) {
    const Vectors queries = random().vectors(count, 8);
    const MatrixView source = on_device(queries.view());
    const MatrixView produced = on_device(Vectors(count, 8, NAN).view());
    const GuardedMemory consumed(device(), count * 10 * sizeof(std::int64_t));
    Operation producer(device());
    Operation consumer(device());

    delay(device(), producer.queue());
    producer.queue().copy(buffer_of(produced), buffer_of(source));
    const Neighbors found = corpus.search(produced, 10, {.stream = producer.queue().stream()});
    found.rows.order_before(consumer.queue().stream());
    consumer.queue().copy(consumed.buffer(), buffer_of(found.rows.view()));
    consumer.finish();
    EXPECT_EQ(consumed.read<std::int64_t>(), to_vector(found.rows));
    EXPECT_TRUE(Oracle(rows, {}).accepts(found, queries));
  }
}

TEST_P(Streams, CallsOnDifferentStreamsDoNotShareScratchInFlight) {
  const Vectors rows = random().vectors(sized(20'000, 300), 8);
  const Vectors queries = random().vectors(4 * batch(), 8);
  const Corpus corpus = make_corpus(rows);
  std::array operations{Operation(device()), Operation(device())};
  std::vector<Neighbors> results;
  for (std::size_t part = 0; part < 4; ++part) {
    compute::Queue& queue = operations.at(part % 2).queue();
    delay(device(), queue);
    // The host's queries are gone as soon as the call returns.
    results.push_back(corpus.search(queries.slice(part * batch(), batch()).view(), 10,
                                    {.output = Output::kDevice, .stream = queue.stream()}));
  }
  for (const std::size_t part : {3, 0, 2, 1}) {
    EXPECT_TRUE(Oracle(rows, {}).accepts(results[part], queries.slice(part * batch(), batch())));
  }
}

TEST_P(Streams, AnInputWithAnOwnerIsHeldUntilTheDeviceHasReadIt) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus = make_corpus(rows);
  Operation operation(device());
  const MatrixView memory = on_device(rows.view().slice(7, 1));
  MatrixView query = memory;
  // Whoever owns the memory reuses it at once, on a stream of its own.
  query.owner = std::shared_ptr<const void>(memory.data, [this, memory](const void* /*data*/) {
    Operation reuse(device());
    reuse.queue().fill(buffer_of(memory), GuardedMemory::kInputPoison);
    reuse.finish();
  });
  const std::weak_ptr<const void> owner = query.owner;

  delay(device(), operation.queue());
  const Neighbors found = corpus.search(query, 1, {.stream = operation.queue().stream()});
  query = {};
  EXPECT_EQ(to_vector(found.rows), RowNumbers{7});
  trim();
  EXPECT_TRUE(owner.expired());
}

TEST_P(Streams, OutIsNotWrittenAgainBeforeItsConsumerHasReadIt) {
  const Vectors rows{{1, 0}, {0, 1}};
  const Corpus corpus = make_corpus(rows);
  const GuardedMemory consumed(device(), sizeof(std::int64_t));
  Operation searching(device());
  Operation consumer(device());
  const MatrixView queries = on_device(rows.view());
  const Neighbors out =
      corpus.search(queries.slice(0, 1), 1, {.stream = searching.queue().stream()});
  out.rows.order_before(consumer.queue().stream());
  delay(device(), consumer.queue());
  consumer.queue().copy(consumed.buffer(), buffer_of(out.rows.view()));
  corpus.search(queries.slice(1, 1), 1, {.out = &out, .stream = searching.queue().stream()});
  EXPECT_EQ(to_vector(out.rows), RowNumbers{1});
  consumer.finish();
  EXPECT_EQ(consumed.read<std::int64_t>(), RowNumbers{0});
}

}  // namespace
}  // namespace nearfield::test
