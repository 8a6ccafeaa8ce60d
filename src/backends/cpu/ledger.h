#pragma once

#include <algorithm>
#include <cstddef>

#include "backends/cpu/row_batch.h"
#include "compute/sketch.h"

namespace nearfield::cpu {

/// Chooses the precision at which one thread of a scan reads the next rows.
///
/// It keeps two balances: the time that the sketch has saved, and the time that the coarse
/// precision has saved over the fine one. A precision is not used while its balance is negative,
/// and then earns a small allowance with which to try again. So where bounds rule out too few rows,
/// a scan loses little more than that allowance. The unit of time is that of a *pair*, a query and
/// a row, without a sketch.
class alignas(kCacheLine) Ledger {
 public:
  struct Costs {
    double coarse;    ///< Testing a pair at the coarse precision.
    double fine;      ///< Testing a pair at the fine precision.
    double refining;  ///< Testing a coarse survivor at the fine precision.
    double scoring;   ///< Scoring a survivor directly.
  };

  struct Tally {
    std::size_t pairs = 0;
    std::size_t tests = pairs;  ///< More, if testing these pairs is dearer than usual.
    std::size_t refined = 0;
    std::size_t scored = 0;
    bool is_swamped = false;  ///< Whether the pairs were then all scored, as if they had no sketch.
  };

  /// `results` is this thread's share of the results of all queries. Until it has seen many times
  /// as many pairs, the cuts are too low for a sketch to pay.
  Ledger(const Costs& costs, double results)
      : costs_(costs), first_coarse_(128 * results), sketch_balance_(-32 * results * kAllowance) {}

  [[nodiscard]] compute::Precision precision() const noexcept {
    using enum compute::Precision;
    if (sketch_balance_ < 0) {
      return kDirect;
    }
    return coarse_balance_ < 0 || seen_ < first_coarse_ ? kFine : kCoarse;
  }

  /// How many pairs to read at that precision before asking again.
  [[nodiscard]] std::size_t stake() const noexcept {
    const auto pairs = [](double balance) { return balance < 0 ? -balance / kAllowance : balance; };
    const double most =
        sketch_balance_ < 0
            ? pairs(sketch_balance_)
            : std::min(sketch_balance_, std::max(pairs(coarse_balance_), first_coarse_ - seen_));
    return round_up(static_cast<std::size_t>(most) + 1, kLeastStake);
  }

  /// Whether it is quicker to score all the pairs of a test than to follow up so many survivors.
  [[nodiscard]] bool is_swamped(compute::Precision passed, std::size_t pairs,
                                std::size_t survivors) const noexcept {
    const double each = passed == compute::Precision::kFine ? costs_.scoring : costs_.refining;
    return each * static_cast<double>(survivors) > static_cast<double>(pairs);
  }

  void record(compute::Precision used, const Tally& tally) noexcept {
    const auto pairs = static_cast<double>(tally.pairs);
    seen_ += pairs;
    if (used == compute::Precision::kDirect) {
      sketch_balance_ += kAllowance * pairs;
      return;
    }
    const auto tests = static_cast<double>(tally.tests);
    const double fine = costs_.fine * tests;
    const double swamped = tally.is_swamped ? pairs : 0;
    const double coarse =
        costs_.coarse * tests + costs_.refining * static_cast<double>(tally.refined) + swamped;
    const bool is_fine = used == compute::Precision::kFine;
    sketch_balance_ += pairs - (is_fine ? fine + swamped : coarse) -
                       costs_.scoring * static_cast<double>(tally.scored);
    coarse_balance_ += is_fine ? kAllowance * fine : fine - coarse;
    if (sketch_balance_ < 0) {
      // Each try finds the sketch out of the cache, so tries get rarer.
      sketch_balance_ -= kAllowance * seen_ / 2;
    }
  }

 private:
  static constexpr double kAllowance = 1.0 / 48;
  static constexpr std::size_t kLeastStake = 64;

  Costs costs_;
  double first_coarse_;  ///< The pairs to see before the coarse precision is tried.
  double seen_ = 0;
  double sketch_balance_;
  double coarse_balance_ = 0;
};

}  // namespace nearfield::cpu
