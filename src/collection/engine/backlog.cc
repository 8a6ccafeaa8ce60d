#include "collection/engine/backlog.h"

#include <algorithm>
#include <cmath>

#include "collection/state/state_file.h"

namespace nearfield::collection {
namespace {

constexpr double kMebibyte = 1 << 20;

double real(std::uint64_t count) { return static_cast<double>(count); }

double linking_backlog_of(const FieldSet& fields) {
  double most = 0;
  fields.for_each_store([&](const auto& store) { most = std::max(most, store.linking_backlog()); });
  return most;
}

std::size_t most_unlinked_rows(const FieldSet& fields) {
  std::size_t most = 0;
  fields.for_each_store([&](const auto& store) { most = std::max(most, store.unlinked_rows()); });
  return most;
}

}  // namespace

double Backlog::tolerated_tombstones(const RecordStore& records) noexcept {
  return real(std::max<std::size_t>(records.size() / 4, 100));
}

Backlog::Backlog(const State& state, const store::Database* file)
    : unlinked(linking_backlog_of(state.fields)),
      tolerated_unlinked(std::max(8 * std::sqrt(state.records.rows()), 1024.0)),
      linking_pressure(real(most_unlinked_rows(state.fields)) / tolerated_unlinked),
      deleted(real(state.records.tombstones().size()) / tolerated_tombstones(state.records)),
      updates(std::max(real(state.records.updates().size()) / (state.records.rows() / 2.0 + 4096),
                       real(state.records.updates().bytes()) /
                           (2 * real(state.records.text_bytes()) + kMebibyte))),
      may_need_training(state.fields.any_store(&index::VectorStore::may_need_training)) {
  if (file != nullptr) {
    const auto [bytes, scattered] = file->usage();
    const double live = real(least_file_bytes(state)) * (real(state.records.size()) + 1) /
                        (state.records.rows() + 1.0);
    garbage = std::max((real(bytes) - live) / std::max(live / 2, kMebibyte),
                       real(scattered) / std::max(real(bytes) / 2, 16 * kMebibyte));
  }
}

void Throttle::note(double pressure, double per_record, Clock::time_point now) noexcept {
  if (peak_ == 0 || pressure < 0.8 * peak_) {
    last_round_ = peak_ > 0 ? now - round_start_ : last_round_;
    round_start_ = now;
    peak_ = 0;
  }
  peak_ = std::max(peak_, pressure);
  pressure_per_record_ = per_record;
}

Throttle::Seconds Throttle::delay_for(std::size_t records, Clock::time_point now) const noexcept {
  // The limit keeps writes going if the work is stuck, as in a process that has been suspended. It
  // rises with the pressure, or writes could outrun slow work for ever.
  const double usual_limit = std::max(std::min(real(records) / 400, 0.25), real(records) / 2000);
  const Seconds limit(usual_limit * std::sqrt(std::max(peak_ / 4, 1.0)));
  const Seconds round = std::max<Seconds>(last_round_, now - round_start_);
  return std::min(real(records) * pressure_per_record_ * std::max(peak_ - 1, 0.0) * round, limit);
}

}  // namespace nearfield::collection
