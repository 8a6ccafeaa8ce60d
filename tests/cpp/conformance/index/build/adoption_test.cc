// Rows that cross the library's boundary without a copy: adopt and shards.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Adoption);
NEARFIELD_DEVICE_SUITE(Shards);

/// What adopted rows hold: they are rounded, but never scaled.
Vectors rounded(const Vectors& rows, Storage storage) {
  return as_stored(rows, {Metric::kDot, storage});
}

TEST_P(Adoption, SeveralArraysOfOddSizesAreNumberedConsecutively) {
  const Sizes counts = sizes({1, 257, 0, 3, 5'001, 31}, {1, 257, 0, 3, 61});
  const Vectors queries = random().vectors(batch(), 16);
  for (const auto [metric, storage] : kFormats) {
    Vectors rows(0, 16);
    std::vector<MatrixView> arrays;
    for (const std::size_t count : counts) {
      const Vectors part = rounded(random().vectors(count, 16), storage);
      arrays.push_back(upload(device(), part, {.dtype = compute::dtype_for(storage)}));
      rows = rows.followed_by(part);
    }
    const Corpus corpus = Corpus::adopt(arrays, {.metric = metric});
    EXPECT_EQ(corpus.storage(), storage);
    EXPECT_EQ(first_row_address(corpus), arrays.front().data);
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_TRUE(is_exact(corpus, Oracle(rows, {.metric = metric}), queries));
  }
}

TEST_P(Adoption, RowsMayBeUnalignedAndSpreadOut) {
  if (!is_open()) {
    GTEST_SKIP() << "this device has only rows that nearfield has laid out";
  }
  std::size_t turn = 0;
  for (const std::size_t dim : sizes({1, 3, 8, 30, 64, 129}, {3, 8, 30})) {
    for (const Storage storage : kStorages) {
      const DType dtype = compute::dtype_for(storage);
      const Vectors rows = rounded(random().vectors(sized(700, 70), dim), storage);
      // Aligned rows whose padding is NaN, dense rows, and rows at odd addresses.
      for (const Layout layout :
           {Layout{dtype, 16 - dim % 8, 0}, Layout{dtype, 0, 0}, Layout{dtype, 3, 1}}) {
        const Metric metric = kMetrics.at((turn + turn / 3) % 3);
        ++turn;
        const std::array arrays{upload(device(), rows, layout)};
        EXPECT_TRUE(is_exact(Corpus::adopt(arrays, {.metric = metric}),
                             Oracle(rows, {.metric = metric}), random().vectors(batch(), dim)))
            << "gap " << layout.gap << ", offset " << layout.offset;
      }
    }
  }
}

TEST_P(Adoption, AdoptedRowsCanBeAppendedToAndTransferred) {
  if (!is_open()) {
    GTEST_SKIP() << "this device has only rows that nearfield has laid out";
  }
  const Vectors rows = random().vectors(330, 5);
  const std::array arrays{upload(device(), rows.slice(0, 300), {.gap = 2, .offset = 1})};
  const Corpus grown = Corpus::adopt(arrays).appended(rows.view().slice(300, 30));
  for (const Corpus& corpus : {grown, grown.to("cpu"), grown.to(device().id())}) {
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_TRUE(is_exact(corpus, Oracle(rows, {}), random().vectors(batch(), 5)));
  }
}

TEST_P(Adoption, KeepsItsArraysAliveForAsLongAsItNeedsThem) {
  std::optional<Corpus> corpus;
  std::weak_ptr<const void> owner;
  {
    const std::array arrays{upload(device(), Vectors{{1, 0, 0, 0}, {0, 1, 0, 0}})};
    owner = arrays[0].owner;
    corpus = Corpus::adopt(arrays);
  }
  trim();
  EXPECT_FALSE(owner.expired());
  EXPECT_EQ(corpus->search(Vectors{{0, 2, 0, 0}}.view(), 1).rows(0, 0), 1);
  corpus.reset();
  trim();
  EXPECT_TRUE(owner.expired());
}

TEST_P(Adoption, ValidationNamesTheFirstBadRowOfAllTheArrays) {
  Vectors second = random().vectors(20, 4);
  second[9][1] = NAN;
  std::ranges::fill(second[4], 0);
  const std::array arrays{upload(device(), random().vectors(10, 4)), upload(device(), second)};
  EXPECT_ERROR(Corpus::adopt(arrays), .says = {"row 14", "zero"}, .row = 14);
  EXPECT_ERROR(Corpus::adopt(arrays, {.metric = Metric::kDot}), .says = {"row 19"}, .row = 19);
}

TEST_P(Adoption, WithoutValidationBadRowsAreNeverFound) {
  const Vectors good = random().vectors(sized(600, 280), 8);
  Vectors rows = good;
  rows[0][1] = NAN;
  rows[270][7] = INFINITY;
  const std::array arrays{upload(device(), rows)};
  const auto is_good = [](std::size_t /*query*/, std::size_t row) {
    return row != 0 && row != 270;
  };
  for (const Metric metric : kMetrics) {
    const Corpus corpus = Corpus::adopt(arrays, {.metric = metric, .validate = false});
    for (const std::size_t k : {10, 1'025}) {
      EXPECT_TRUE(is_exact(corpus, Oracle(good, {.metric = metric}), random().vectors(batch(), 8),
                           {k, is_good}));
    }
  }
}

TEST_P(Adoption, ArraysThatCannotBeSearchedInPlaceAreRefused) {
  const Vectors rows(4, 6, 1);
  const MatrixView plain = upload(device(), rows);
  MatrixView every_other = plain;
  every_other.cols = 3;
  every_other.col_stride *= 2;
  const auto adopt = [](const std::vector<MatrixView>& arrays) { return Corpus::adopt(arrays); };
  EXPECT_ERROR(adopt({}), .says = {"array"});
  EXPECT_ERROR(adopt({every_other}), .says = {"adjacent"});
  EXPECT_ERROR(adopt({upload(device(), rows, {.dtype = DType::kF64})}), .says = {"float32"});
  EXPECT_ERROR(adopt({plain, upload(device(), rows, {.dtype = DType::kF16})}), .says = {"all"});
  if (is_gpu()) {
    EXPECT_ERROR(adopt({plain, rows.view()}), .says = {"one device"});
  }
}

TEST_P(Shards, DescribeEveryStoredRowInOrder) {
  const Vectors rows = random().vectors(sized(9'000, 600), 13);
  compute::Device& place = is_open() ? device() : *places().front();
  for (const Format format : kFormats) {
    const Vectors stored = as_stored(rows, format);
    // The corpus is gone before its shards are read.
    const std::vector<ShardView> shards = make_corpus(rows.slice(0, 100), format)
                                              .appended(rows.view().slice(100, rows.rows() - 100))
                                              .shards();
    std::size_t next_row = 0;
    for (const ShardView& shard : shards) {
      const std::size_t count = shard.vectors.rows;
      ASSERT_EQ(shard.first_row, next_row);
      EXPECT_EQ(shard.device, device().id());
      EXPECT_EQ(shard.vectors.location, place.location());
      EXPECT_EQ(shard.vectors.dtype, compute::dtype_for(format.storage));

      MatrixView host = shard.vectors;
      const auto bytes =
          download(place, host.data,
                   (count - 1) * host.row_stride + host.cols * size_of(host.dtype) + shard.padding);
      host.data = bytes.data();
      EXPECT_TRUE(has_bits(host, stored.slice(next_row, count)));
      host.data = bytes.data() + host.cols * size_of(host.dtype);
      host.cols = shard.padding / size_of(host.dtype);
      EXPECT_TRUE(has_bits(host, Vectors(count, host.cols)));

      const auto norm_bytes = download(place, shard.norms.data, count * sizeof(float));
      const Vectors norms(MatrixView::of(norm_bytes.data(), DType::kF32, shard.norms.rows, 1));
      for (std::size_t row = 0; row < count; ++row) {
        ASSERT_FLOAT_EQ(norms[row][0], static_cast<float>(length(stored[next_row + row])));
      }
      next_row += count;
    }
    EXPECT_EQ(next_row, rows.rows());
  }
}

TEST_P(Shards, AnEmptyCorpusHasNone) { EXPECT_TRUE(make_corpus(Vectors(0, 3)).shards().empty()); }

TEST_P(Adoption, RowsAtOddAddressesAreWalkedAndMeasured) {
  if (!is_open()) {
    GTEST_SKIP() << "callers have no arrays on this device";
  }
  const Vectors rows = random().vectors(20, 5);
  const Vectors query = random().vectors(1, 5);
  const std::array arrays{upload(device(), rows, {.gap = 3, .offset = 1})};
  const Corpus flat = Corpus::adopt(arrays, {.metric = Metric::kDot});
  EXPECT_EQ(flat.searcher().measure(query.view(), 1, {.repeats = 1}).bytes / rows.rows(),
            5 * sizeof(float));
  const Neighbors found = flat.with_index(Hnsw{.m = 2, .ef_construction = 4})
                              .search(query.view(), 20, {.method = Method::kWalk});
  EXPECT_TRUE(Oracle(rows, {.metric = Metric::kDot}).accepts(found, query, {.k = 20}));
}

}  // namespace
}  // namespace nearfield::test
