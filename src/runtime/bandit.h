#pragma once

#include <array>
#include <cstddef>

namespace nearfield::runtime {

/// A two-armed bandit that learns which of two devices is quicker at one kind of call. It goes by
/// each arm's last three times, and spends about 2% of all time on trying the slower one again.
class Bandit {
 public:
  using Seconds = std::array<double, 2>;

  struct Turn {
    std::size_t arm = 0;
    bool is_trial = false;  ///< Whether this explores the arm that is thought to be slower.
  };

  explicit Bandit(const Seconds& predicted)
      : arms_{{{.predicted = predicted[0]}, {.predicted = predicted[1]}}} {}

  [[nodiscard]] Turn next();
  void record(std::size_t arm, double seconds);

  [[nodiscard]] Seconds expected() const { return {arms_[0].expected(), arms_[1].expected()}; }

 private:
  /// The times kept for each arm. The first of a trial may have found the caches cold.
  static constexpr std::size_t kSamples = 3;

  struct Arm {
    double predicted = 0;
    std::array<double, kSamples> latest{};
    std::size_t samples = 0;

    [[nodiscard]] double expected() const;
    [[nodiscard]] double at_best() const;
  };

  std::array<Arm, 2> arms_;
  double credit_ = 0;  ///< The seconds that exploration may still lose.
  std::size_t trials_left_ = 0;
  std::size_t on_trial_ = 0;
};

}  // namespace nearfield::runtime
