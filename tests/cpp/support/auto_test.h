// The fixture of the tests of "auto" and of corpora that are sharded across devices.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <vector>

#include "support/faulty_device.h"
#include "support/graph_test.h"
#include "support/held_threads.h"

namespace nearfield::test {

/// During a test, "auto" takes a FaultyDevice around the device under test, and sends it every
/// call. Background threads are held, since they would take the faults and the memory that a test
/// means for its own calls.
class AutoTest : public GraphTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] FaultyDevice& gpu() const { return FaultyDevice::around(device()); }

  /// Stops injecting faults, and resets the GPU's Health. Returns whether a fault was injected.
  bool revive() const;

  /// Sets a memory limit on the GPU, and allocates all of it but the headroom and `room` bytes.
  [[nodiscard]] compute::Buffer crowd(std::size_t room) const;

  [[nodiscard]] RoutingStats routing() const;
  [[nodiscard]] MemoryStats memory() const;
  /// How many log lines so far contain this text.
  [[nodiscard]] std::size_t logged(const std::string& text) const;

  /// A corpus in several blocks.
  [[nodiscard]] static Corpus in_batches(const Vectors& rows, const CorpusOptions& options);

 private:
  HeldThreads held_;
  mutable std::mutex mutex_;
  std::vector<std::string> log_;
};

}  // namespace nearfield::test

#define NEARFIELD_AUTO_SUITE(Suite)                                \
  using Suite = AutoTest; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(expected_devices()), DeviceTest::name)
