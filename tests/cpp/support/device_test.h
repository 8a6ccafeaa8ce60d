// The fixture of the conformance suite, and with it everything that such a test needs.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "compute/device.h"
#include "nearfield/nearfield.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/memory.h"
#include "support/oracle.h"
#include "support/vectors.h"

namespace nearfield::test {

using Sizes = std::vector<std::size_t>;

/// Runs a test on each expected device.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 public:
  /// A device's id as the last part of a test's name.
  [[nodiscard]] static std::string name(const ::testing::TestParamInfo<std::string>& info);

 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] compute::Device& device() const { return *device_; }
  [[nodiscard]] bool is_gpu() const { return !device_->location().is_host(); }
  /// Whether callers can have arrays, and streams, on the device. On Vulkan only these tests can.
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] Random& random() { return random_; }

  /// Chooses between the usual shape and one for slow devices and tools.
  [[nodiscard]] static std::size_t sized(std::size_t usual, std::size_t small);
  [[nodiscard]] static Sizes sizes(const Sizes& usual, const Sizes& small);

  /// Enough queries for a batch scan, which goes through the GEMM prefilter.
  [[nodiscard]] static std::size_t batch() { return sized(37, 6); }
  /// A few queries, which are scanned directly, and a batch().
  [[nodiscard]] static Sizes both_paths() { return {3, batch()}; }

  [[nodiscard]] CorpusOptions options_for(Format format) const;
  [[nodiscard]] Corpus make_corpus(const Vectors& rows, Format format = {}) const;

  [[nodiscard]] MatrixView on_device(const MatrixView& host) const;
  /// The host, and the device if that is another place.
  [[nodiscard]] std::vector<compute::Device*> places() const;

  /// Searches into poisoned and guarded arrays, in the place where the queries are.
  [[nodiscard]] Neighbors search(const Corpus& corpus, const MatrixView& queries, std::size_t k,
                                 SearchOptions options = {}) const;

  /// Searches for the first two queries alone, and then for all of them as a batch.
  [[nodiscard]] Verdict is_exact(const Corpus& corpus, const Oracle& oracle, const Vectors& queries,
                                 const Request& request = {},
                                 const SearchOptions& options = {}) const;
  [[nodiscard]] Verdict is_exact(const Vectors& rows, Format format, const Vectors& queries,
                                 std::size_t k = 10) const;

 private:
  compute::Device* device_ = nullptr;
  Random random_{20'240'229};
};

/// Whether `part` repeats, bit for bit, the first ranks of `whole` from this query on.
[[nodiscard]] Verdict is_part_of(const Neighbors& part, const Neighbors& whole,
                                 std::size_t first_query = 0);

/// Whether a host matrix holds exactly these bits.
[[nodiscard]] Verdict has_bits(const MatrixView& actual, const Vectors& expected);

/// Where a corpus stores its first row.
[[nodiscard]] const void* first_row_address(const Corpus& corpus);

/// Every stored row of a corpus, on the host.
[[nodiscard]] MatrixView gather_all(const Corpus& corpus);

}  // namespace nearfield::test

/// Declares a suite of TEST_P tests that run on each expected device.
#define NEARFIELD_DEVICE_SUITE(Suite)                                \
  using Suite = DeviceTest; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(expected_devices()), DeviceTest::name)
