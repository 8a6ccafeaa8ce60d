#include "support/device_test.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "index/arrays/access.h"
#include "index/arrays/results.h"
#include "index/placement/corpus_impl.h"
#include "runtime/lane.h"
#include "runtime/registry.h"

namespace nearfield::test {
namespace {

bool same_bits(float left, float right) {
  return std::bit_cast<std::uint32_t>(left) == std::bit_cast<std::uint32_t>(right);
}

}  // namespace

std::string DeviceTest::name(const ::testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  std::ranges::replace(name, ':', '_');
  return name;
}

void DeviceTest::SetUp() { device_ = &open_device(GetParam()); }

void DeviceTest::TearDown() {
  // Guard bytes are checked as their memory is freed, and the runtime may still hold some.
  if (device_ != nullptr) {
    device_->synchronize();
    runtime::release_passed();
  }
}

bool DeviceTest::is_open() const { return index::is_open_to_callers(device_->location()); }

std::size_t DeviceTest::sized(std::size_t usual, std::size_t small) {
  return uses_small_shapes(GetParam()) ? small : usual;
}

Sizes DeviceTest::sizes(const Sizes& usual, const Sizes& small) {
  return uses_small_shapes(GetParam()) ? small : usual;
}

CorpusOptions DeviceTest::options_for(Format format) const {
  return {.metric = format.metric, .storage = format.storage, .device = device_->id()};
}

Corpus DeviceTest::make_corpus(const Vectors& rows, Format format) const {
  return Corpus(rows.view(), options_for(format));
}

MatrixView DeviceTest::on_device(const MatrixView& host) const { return upload(*device_, host); }

std::vector<compute::Device*> DeviceTest::places() const {
  return is_gpu() ? std::vector{&runtime::cpu_device(), device_} : std::vector{device_};
}

Neighbors DeviceTest::search(const Corpus& corpus, const MatrixView& queries, std::size_t k,
                             SearchOptions options) const {
  compute::Device& place = queries.location.is_host() ? runtime::cpu_device() : *device_;
  const Neighbors out = guarded_neighbors(place, queries.rows, k);
  options.out = &out;
  Neighbors found = corpus.search(queries, k, options);
  EXPECT_EQ(found.rows.data(), out.rows.data());
  return found;
}

Verdict DeviceTest::is_exact(const Corpus& corpus, const Oracle& oracle, const Vectors& queries,
                             const Request& request, const SearchOptions& options) const {
  const auto check = [&](const Vectors& part) {
    const Neighbors found = search(corpus, part.view(), request.k, options);
    EXPECT_EQ(to_vector(found.status), std::vector(part.rows(), kOk));
    return oracle.accepts(found, part, request);
  };
  if (queries.rows() > 2) {
    if (Verdict verdict = check(queries.slice(0, 2)); !verdict) {
      return verdict;
    }
  }
  return check(queries);
}

Verdict DeviceTest::is_exact(const Vectors& rows, Format format, const Vectors& queries,
                             std::size_t k) const {
  return is_exact(make_corpus(rows, format), Oracle(rows, format), queries, {.k = k});
}

Verdict is_part_of(const Neighbors& part, const Neighbors& whole, std::size_t first_query) {
  const Neighbors actual = part.to_host();
  const Neighbors expected = whole.to_host();
  for (std::size_t query = 0; query < actual.rows.rows(); ++query) {
    for (std::size_t rank = 0; rank < actual.rows.cols(); ++rank) {
      const std::int64_t row = expected.rows(first_query + query, rank);
      const float score = expected.scores(first_query + query, rank);
      if (actual.rows(query, rank) != row || !same_bits(actual.scores(query, rank), score)) {
        return ::testing::AssertionFailure()
               << "result " << rank << " of query " << query << " is row "
               << actual.rows(query, rank) << " with " << actual.scores(query, rank)
               << " instead of row " << row << " with " << score;
      }
    }
  }
  return ::testing::AssertionSuccess();
}

Verdict has_bits(const MatrixView& actual, const Vectors& expected) {
  if (actual.rows != expected.rows() || actual.cols != expected.dim()) {
    return ::testing::AssertionFailure() << "the shape is " << actual.rows << " x " << actual.cols;
  }
  const Vectors values(actual);
  const auto [got, wanted] = std::ranges::mismatch(values.values(), expected.values(), same_bits);
  if (got == values.values().end()) {
    return ::testing::AssertionSuccess();
  }
  const auto index = static_cast<std::size_t>(got - values.values().begin());
  return ::testing::AssertionFailure()
         << "row " << index / actual.cols << ", column " << index % actual.cols << " is " << *got
         << ", not " << *wanted;
}

const void* first_row_address(const Corpus& corpus) {
  const auto version = detail::Access::impl(corpus).placement.version();
  const index::Segment& segment = *version->shards.front().segment;
  return index::is_open_to_callers(segment.device->location())
             ? corpus.shards().front().vectors.data
             : segment.table->blocks().front().vectors.address();
}

MatrixView gather_all(const Corpus& corpus) {
  return corpus.gather(MatrixView::of(first_rows(corpus.size()))).view();
}

}  // namespace nearfield::test
