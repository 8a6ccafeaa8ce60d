#include "support/compression_test.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/errors.h"
#include "index/quantize/training.h"

namespace nearfield::test {

void CompressionTest::SetUp() {
  AutoTest::SetUp();
  index::set_enough_to_train(kEnough);
}

void CompressionTest::TearDown() {
  index::set_enough_to_train(index::kEnoughToTrain);
  AutoTest::TearDown();
}

std::vector<Storage> CompressionTest::kinds() const {
  std::vector all{Storage::kInt8, Storage::kPq, Storage::kBit};
  std::erase_if(all, [&](Storage kind) { return !device().can_hold(kind); });
  return all;
}

std::vector<Quantized> CompressionTest::each_setting() const {
  constexpr std::array kPlaces{Originals::kHost, Originals::kDevice, Originals::kNone};
  const std::vector<Storage> held = kinds();
  std::vector<Quantized> settings(sized(held.size(), 1) * kPlaces.size());
  for (std::size_t i = 0; i < settings.size(); ++i) {
    settings[i] = {held[(i + i / kPlaces.size()) % held.size()], kPlaces[i % kPlaces.size()]};
  }
  return settings;
}

Corpus CompressionTest::compress(const Vectors& rows, const Quantized& settings, Metric metric,
                                 const IndexChoice& index) const {
  return Corpus(rows.view(),
                {.metric = metric, .index = index, .device = device().id(), .quantized = settings});
}

Format CompressionTest::kept_as(const Quantized& settings, Metric metric) {
  return {metric, settings.originals == Originals::kDevice ? Storage::kF16 : Storage::kF32};
}

std::string describe(const Quantized& settings) {
  return concat(to_string(settings.kind), " with ", settings.subspaces,
                " subspaces and originals: ", to_string(settings.originals));
}

double share_found(const Neighbors& found, const Oracle& oracle, const Vectors& queries) {
  const Neighbors host = found.to_host();
  double hits = 0;
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    std::vector<double> merits(oracle.stored().rows());
    for (std::size_t row = 0; row < merits.size(); ++row) {
      merits[row] = oracle.merit(queries[query], row);
    }
    std::vector<double> sorted = merits;
    std::ranges::sort(sorted, std::greater());
    for (const std::int64_t row : host.rows.row(query)) {
      hits += row >= 0 && merits[row] >= sorted[host.rows.cols() - 1] ? 1 : 0;
    }
  }
  return hits / static_cast<double>(host.rows.size());
}

}  // namespace nearfield::test
