// The fixture of the tests of "auto" and of partitions.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <vector>

#include "support/faulty_device.h"
#include "support/graph_test.h"

namespace nearfield::test {

/// During a test, "auto" takes a FaultyDevice around the device under test, and sends it every
/// call.
class AutoTest : public GraphTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] FaultyDevice& gpu() const { return FaultyDevice::around(device()); }

  /// Mends the GPU and forgets its failures. Returns whether there were any.
  bool revive() const;

  /// Gives the GPU a budget, and takes all of it but the headroom and `room` bytes.
  [[nodiscard]] compute::Buffer crowd(std::size_t room) const;

  [[nodiscard]] RoutingStats routing() const;
  [[nodiscard]] MemoryStats memory() const;
  /// The log lines so far that have this text.
  [[nodiscard]] std::size_t logged(const std::string& text) const;

  /// A corpus in several blocks.
  [[nodiscard]] static Corpus in_batches(const Vectors& rows, const CorpusOptions& options);

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> log_;
};

}  // namespace nearfield::test

#define NEARFIELD_AUTO_SUITE(Suite)                                \
  using Suite = AutoTest; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(expected_devices()), DeviceTest::name)
