#include "backends/gpu/launch_limit.h"

#include <algorithm>
#include <cmath>

#include "backends/gpu/speeds.h"

namespace nearfield::gpu {
namespace {

/// The shortest watchdog, that of Windows and WSL, allows 2 seconds. The margin is for estimates
/// that are too low, and for a GPU that also has a screen to draw.
constexpr double kWatchdogLaunchSeconds = 0.1;

/// Ranking a row costs about as much as this many more bytes or elements would.
constexpr double kRowOverhead = 64;

}  // namespace

LaunchLimit::LaunchLimit(const platform::Capabilities& capabilities, const Tuning& tuning)
    : speeds_(estimate_speeds(capabilities)),
      most_seconds_(tuning.launch_seconds.value_or(
          capabilities.has_watchdog ? kWatchdogLaunchSeconds : HUGE_VAL)) {}

std::size_t LaunchLimit::scoring(std::size_t count, const TableView& table,
                                 std::size_t rows) const noexcept {
  // A short code takes as long to score as the values that it stands for.
  const double bytes = static_cast<double>(rows) * (table.operand_bytes() + kRowOverhead);
  return fitting(count, bytes / speeds_.read_bytes);
}

std::size_t LaunchLimit::multiplying(std::size_t count, const TableView& table,
                                     std::size_t queries) const noexcept {
  const double terms = static_cast<double>(queries) * kTileRows * (table.dim + kRowOverhead);
  return fitting(count, terms / speeds_.product_terms_for(table.storage));
}

std::size_t LaunchLimit::fitting(std::size_t count, double seconds_each) const noexcept {
  const bool all_fit = static_cast<double>(count) * seconds_each <= most_seconds_;
  return std::max<std::size_t>(
      all_fit ? count : static_cast<std::size_t>(most_seconds_ / seconds_each), 1);
}

}  // namespace nearfield::gpu
