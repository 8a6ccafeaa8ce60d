#pragma once

#include <array>
#include <cstddef>

namespace nearfield::runtime {

/// Learns which of two contestants is quicker at one kind of call. It goes by their last few times,
/// and spends about a fiftieth of all time on trying the slower one again.
class Rivalry {
 public:
  using Seconds = std::array<double, 2>;

  struct Turn {
    std::size_t contestant = 0;
    bool is_trial = false;  ///< Whether the other is thought to be quicker.
  };

  explicit Rivalry(const Seconds& predicted)
      : sides_{{{.predicted = predicted[0]}, {.predicted = predicted[1]}}} {}

  [[nodiscard]] Turn next();
  void record(std::size_t contestant, double seconds);

  [[nodiscard]] Seconds expected() const { return {sides_[0].expected(), sides_[1].expected()}; }

 private:
  /// Of which the first may have found the caches cold.
  static constexpr std::size_t kSamples = 3;

  struct Side {
    double predicted = 0;
    std::array<double, kSamples> latest{};
    std::size_t samples = 0;

    [[nodiscard]] double expected() const;
    [[nodiscard]] double at_best() const;
  };

  std::array<Side, 2> sides_;
  double credit_ = 0;  ///< The seconds that trials may lose.
  std::size_t trials_left_ = 0;
  std::size_t on_trial_ = 0;
};

}  // namespace nearfield::runtime
