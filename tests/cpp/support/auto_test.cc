#include "support/auto_test.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>

#include "index/placement/version.h"
#include "runtime/health.h"
#include "runtime/pressure.h"
#include "runtime/registry.h"

namespace nearfield::test {

void AutoTest::SetUp() {
  GraphTest::SetUp();
  runtime::prefer_device(&gpu());
  configure({.gpu_threshold = 0});
  trim();
  reset_stats();
  set_log_sink([this](LogLevel /*level*/, std::string_view line) {
    const std::scoped_lock lock(mutex_);
    log_.emplace_back(line);
  });
}

void AutoTest::TearDown() {
  set_log_sink({});
  revive();
  runtime::prefer_device(nullptr);
  index::set_mirror_limit(index::kMirrorLimit);
  configure({.memory_limit = 0, .gpu_threshold = kMeasuredThreshold, .statistics = true});
  GraphTest::TearDown();
  trim();
}

bool AutoTest::revive() const {
  const bool has_failed = gpu().mend();
  runtime::Health health(gpu());
  health.lost(DeviceFault(ErrorCode::kDeviceError, ""));
  health.succeeded();
  return has_failed;
}

compute::Buffer AutoTest::crowd(std::size_t room) const {
  trim();
  compute::Allocator& allocator = gpu().allocator();
  allocator.budget().set_limit(sized(64, 4) << 20);
  const std::size_t size = allocator.available() - runtime::headroom(gpu()) - room;
  // The allocator rounds sizes up, so allocate in parts that need no rounding.
  auto parts = std::make_shared<std::vector<compute::Buffer>>();
  for (std::size_t part = std::bit_floor(size); part >= 256; part /= 2) {
    if ((size & part) != 0) {
      parts->push_back(allocator.allocate(part));
    }
  }
  return compute::Buffer::borrow(nullptr, 0, false, parts);
}

RoutingStats AutoTest::routing() const {
  const Stats all = stats();
  return *std::ranges::find(all.routing, gpu().id(), &RoutingStats::device);
}

MemoryStats AutoTest::memory() const {
  const Stats all = stats();
  return *std::ranges::find(all.memory, gpu().id(), &MemoryStats::device);
}

std::size_t AutoTest::logged(const std::string& text) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(
      log_, [&](const std::string& line) { return line.find(text) != std::string::npos; });
}

Corpus AutoTest::in_batches(const Vectors& rows, const CorpusOptions& options) {
  std::size_t done = 0;
  return Corpus::from_batches(
      [&]() -> std::optional<MatrixView> {
        const std::size_t count = std::min(rows.rows() / 7 + 1, rows.rows() - done);
        done += count;
        return count > 0 ? std::optional(rows.view().slice(done - count, count)) : std::nullopt;
      },
      options);
}

}  // namespace nearfield::test
