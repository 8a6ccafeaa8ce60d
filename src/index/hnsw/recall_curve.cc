// The share of neighbours that a walk misses falls roughly as a power of ef, and the ef that a
// recall needs grows roughly as a power of k. So both are interpolated between their logarithms.
#include "index/hnsw/recall_curve.h"

#include <algorithm>
#include <cmath>

namespace nearfield::index {
namespace {

using compute::RecallCurve;

/// The y at `x`, on the power law through two points.
double power_law(double x, double x0, double y0, double x1, double y1) {
  return y0 * std::pow(y1 / y0, std::log(x / x0) / std::log(x1 / x0));
}

std::optional<double> ef_for_miss(const RecallCurve::Misses& misses, double miss) {
  const auto& efs = RecallCurve::kEfs;
  for (std::size_t i = 0; i < efs.size(); ++i) {
    if (misses[i] <= miss) {
      // A miss of 1 says that the ef before was not measured, as it is below k.
      return i == 0 || misses[i - 1] == 1
                 ? efs[i]
                 : power_law(miss, misses[i - 1], efs[i - 1], misses[i], efs[i]);
    }
  }
  return std::nullopt;
}

std::optional<double> ef_as_measured(const RecallCurve& curve, double k, double miss) {
  const auto [few, many] = RecallCurve::kKs;
  const std::optional<double> for_few = ef_for_miss(curve.misses[0], miss);
  const std::optional<double> for_many = ef_for_miss(curve.misses[1], miss);
  // Beyond what was measured, an ef in proportion to k is enough.
  if (k >= many) {
    return for_many ? std::optional(*for_many * k / many) : std::nullopt;
  }
  if (!for_few || k <= few) {
    return for_few;
  }
  return power_law(k, few, *for_few, many, for_many.value_or(*for_few * many / few));
}

}  // namespace

std::optional<std::size_t> ef_for_recall(const compute::Graph& graph, std::size_t k,
                                         double recall) {
  const RecallCurve& curve = graph.curve;
  const std::optional<double> ef =
      curve.rows > 0 ? ef_as_measured(curve, static_cast<double>(k), 1 - recall) : std::nullopt;
  if (!ef) {
    return std::nullopt;
  }
  // The rows that were linked since the calibration make a walk a little harder.
  const double growth = static_cast<double>(graph.shape.rows) / curve.rows;
  return static_cast<std::size_t>(std::ceil(*ef * std::sqrt(growth)));
}

std::size_t most_useful_ef(const RecallCurve& curve) {
  constexpr std::size_t kWithoutCurve = 1000;
  std::size_t ef = 0;
  for (const RecallCurve::Misses& misses : curve.misses) {
    if (curve.rows > 0 && misses.back() < 1) {
      const auto first_best = std::ranges::min_element(misses) - misses.begin();
      ef = std::max<std::size_t>(ef, RecallCurve::kEfs[first_best]);
    }
  }
  return ef > 0 ? ef : kWithoutCurve;
}

}  // namespace nearfield::index
