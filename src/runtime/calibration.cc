#include "runtime/calibration.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <optional>

#include "base/stopwatch.h"
#include "runtime/call.h"
#include "runtime/per_device.h"

namespace nearfield::runtime {
namespace {

const compute::RowFormat scanned_format{.metric = Metric::kDot, .dim = 128};
constexpr std::uint32_t kFewRows = 32;
constexpr std::uint32_t kManyRows = 4096;

struct MeasuredSpeeds {
  std::mutex mutex;
  std::optional<Calibration> calibration;
  std::atomic<double> f32_scan_rate;
  std::atomic<double> narrow_scan_rate;  ///< For f16 rows and for codes.
};

/// 0 until a scan has been noted.
std::atomic<double>& measured_rate(const compute::Device& device, Storage storage) {
  auto& measured = per_device<MeasuredSpeeds>(device);
  return storage == Storage::kF32 ? measured.f32_scan_rate : measured.narrow_scan_rate;
}

/// The fastest of a few one-query scans, in seconds.
double time_scan(Call& call, std::uint32_t rows) {
  // As floats, these bytes are about 0.01. They serve as rows, norms and query.
  const compute::Buffer values =
      call.device().allocator().allocate(rows * scanned_format.row_bytes());
  const compute::Buffer status = call.scratch<std::int32_t>(1);
  call.queue().fill(values, 0x3C);
  call.queue().fill(status, 0);
  const auto table = call.device().make_table(
      scanned_format,
      {{.vectors = values, .norms = values, .rows = rows, .stride = scanned_format.row_bytes()}},
      call.queue());
  const compute::Results results{call.staging<std::int64_t>(1), call.staging<float>(1),
                                 call.staging<std::int64_t>(1), call.staging<std::int32_t>(1), 1};
  const compute::ScanArgs scan{
      .table = table.get(),
      .queries = {.vectors = values, .norms = values, .status = status, .count = 1},
      .results = results};
  double least = HUGE_VAL;
  for (int run = 0; run < 5; ++run) {
    const Stopwatch watch;
    call.queue().scan(scan, call.context());
    call.finish();
    least = std::min(least, watch.seconds());
  }
  return least;
}

Calibration calibrate(compute::Device& device) {
  Cancellation never;
  Call call(device, std::nullopt, never);
  const double latency = time_scan(call, kFewRows);
  const double predicted =
      kManyRows * static_cast<double>(scanned_format.row_bytes()) / device.speeds().read_bytes;
  // A GPU reads this few rows faster than its latency jitters, so the pace cannot be measured.
  if (predicted < latency / 2 ||
      device.allocator().available() < 4 * scanned_format.row_bytes() * kManyRows) {
    return {.latency = latency};
  }
  return {.latency = latency,
          .pace = std::clamp((time_scan(call, kManyRows) - latency) / predicted, 0.25, 4.0)};
}

}  // namespace

Calibration calibration(compute::Device& device) {
  auto& measured = per_device<MeasuredSpeeds>(device);
  const std::scoped_lock lock(measured.mutex);
  if (!measured.calibration) {
    measured.calibration = calibrate(device);
  }
  return *measured.calibration;
}

double scan_rate(const compute::Device& device, Storage storage) {
  const double measured = measured_rate(device, storage);
  return measured > 0 ? measured : device.speeds().product_terms_for(storage);
}

void note_scan(const compute::Device& device, Storage storage, double terms, double seconds) {
  // Average, so that one slow outlier, such as a scan of many equal rows, at most halves the rate.
  measured_rate(device, storage) = (scan_rate(device, storage) + terms / seconds) / 2;
}

}  // namespace nearfield::runtime
