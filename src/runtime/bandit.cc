#include "runtime/bandit.h"

#include <algorithm>

namespace nearfield::runtime {
namespace {

constexpr double kTrialShare = 0.02;
/// What a first call may lose to loading kernels and starting threads.
constexpr double kStartUpSeconds = 0.1;
/// An untried arm is tried early if its predicted loss is below kDoubt times the other's time, and
/// below kMostRisk seconds.
constexpr double kDoubt = 5;
constexpr double kMostRisk = 0.05;

}  // namespace

double Bandit::Arm::expected() const {
  if (samples < 2) {
    return std::max(predicted, latest[0] - kStartUpSeconds);
  }
  const auto [low, high] = std::minmax(latest[0], latest[1]);
  return samples == 2 ? low : std::clamp(latest[2], low, high);
}

double Bandit::Arm::at_best() const {
  return samples < kSamples ? expected() : std::ranges::min(latest);
}

Bandit::Turn Bandit::next() {
  const std::size_t leader = arms_[1].expected() < arms_[0].expected() ? 1 : 0;
  const Arm& other = arms_[1 - leader];
  const double usual = arms_[leader].expected();
  const double loss = std::max(other.at_best() - usual, usual / 10);
  const bool is_untried = other.samples == 0 && loss < std::min(kDoubt * usual, kMostRisk);
  if (trials_left_ == 0 && arms_[leader].samples >= kSamples &&
      (is_untried || credit_ >= kSamples * loss)) {
    on_trial_ = 1 - leader;
    trials_left_ = kSamples;
    credit_ = 0;
  }
  if (trials_left_ > 0) {
    --trials_left_;
    return {.arm = on_trial_, .is_trial = on_trial_ != leader};
  }
  credit_ += kTrialShare * usual;
  return {.arm = leader};
}

void Bandit::record(std::size_t arm, double seconds) {
  Arm& timed = arms_[arm];
  timed.latest[timed.samples++ % kSamples] = seconds;
}

}  // namespace nearfield::runtime
