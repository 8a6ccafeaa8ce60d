#include "runtime/rivalry.h"

#include <algorithm>

namespace nearfield::runtime {
namespace {

constexpr double kTrialShare = 0.02;
/// What a first call may lose to loading kernels and starting threads.
constexpr double kStartUpSeconds = 0.1;
/// A prediction is checked early if it is within this factor, unless that risks more seconds.
constexpr double kDoubt = 5;
constexpr double kMostRisk = 0.05;

}  // namespace

double Rivalry::Side::expected() const {
  if (samples < 2) {
    return std::max(predicted, latest[0] - kStartUpSeconds);
  }
  const auto [low, high] = std::minmax(latest[0], latest[1]);
  return samples == 2 ? low : std::clamp(latest[2], low, high);
}

double Rivalry::Side::at_best() const {
  return samples < kSamples ? expected() : std::ranges::min(latest);
}

Rivalry::Turn Rivalry::next() {
  const std::size_t leader = sides_[1].expected() < sides_[0].expected() ? 1 : 0;
  const Side& other = sides_[1 - leader];
  const double usual = sides_[leader].expected();
  const double loss = std::max(other.at_best() - usual, usual / 10);
  const bool is_untried = other.samples == 0 && loss < std::min(kDoubt * usual, kMostRisk);
  if (trials_left_ == 0 && sides_[leader].samples >= kSamples &&
      (is_untried || credit_ >= kSamples * loss)) {
    on_trial_ = 1 - leader;
    trials_left_ = kSamples;
    credit_ = 0;
  }
  if (trials_left_ > 0) {
    --trials_left_;
    return {.contestant = on_trial_, .is_trial = on_trial_ != leader};
  }
  credit_ += kTrialShare * usual;
  return {.contestant = leader};
}

void Rivalry::record(std::size_t contestant, double seconds) {
  Side& side = sides_[contestant];
  side.latest[side.samples++ % kSamples] = seconds;
}

}  // namespace nearfield::runtime
