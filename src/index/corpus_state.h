#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "index/arrangement.h"
#include "nearfield/corpus.h"
#include "runtime/pressure.h"
#include "runtime/registry.h"

namespace nearfield::detail {

/// What a corpus of codes has besides them.
struct Compression {
  Quantized settings{};
  std::shared_ptr<const CorpusState> originals{};  ///< A flat corpus of the same rows, or null.
};

/// What a Corpus is. Its rows never change, but those that "auto" manages move between the GPU and
/// the host. Thread-safe.
class CorpusState final : public runtime::Spillable {
 public:
  using ArrangementPtr = std::shared_ptr<const index::Arrangement>;

  [[nodiscard]] static Corpus make(runtime::Siting siting, index::Arrangement arrangement,
                                   std::optional<Compression> compression = {});
  CorpusState(runtime::Siting siting, index::Arrangement arrangement,
              std::optional<Compression> compression);

  [[nodiscard]] const runtime::Siting& siting() const noexcept { return siting_; }
  [[nodiscard]] const compute::RowFormat& format() const noexcept { return format_; }
  [[nodiscard]] const std::optional<Hnsw>& hnsw() const noexcept { return hnsw_; }
  [[nodiscard]] std::uint32_t rows() const noexcept { return rows_; }
  [[nodiscard]] std::optional<Quantized> quantized() const noexcept {
    return compression_ ? std::optional(compression_->settings) : std::nullopt;
  }
  /// Null unless it has codes and keeps their originals.
  [[nodiscard]] const CorpusState* originals() const noexcept {
    return compression_ ? compression_->originals.get() : nullptr;
  }
  /// The rows at their best: the originals if there are any.
  [[nodiscard]] const CorpusState& truest() const noexcept {
    return originals() != nullptr ? *originals() : *this;
  }
  /// As Corpus::device.
  [[nodiscard]] const std::string& device_name() const noexcept;

  /// As it is now. While anyone holds it, it is not spilled for the sake of others.
  [[nodiscard]] ArrangementPtr arrangement() const;

  /// The same for a call that is about to use it. Rows return to a GPU that has room, and are put
  /// on the host if it rests. Throws in a forked child.
  [[nodiscard]] ArrangementPtr arrangement_for_use(Cancellation& cancellation) const;

  /// Has every row on the host, as a mirror or as the only piece. If it is cancelled, the next call
  /// goes on from there. Throws RowsLost.
  ArrangementPtr retreat(Cancellation& cancellation) const;
  /// Whether the last attempt at that threw RowsLost.
  [[nodiscard]] bool is_lost() const noexcept { return is_lost_ || truest().is_lost_; }

  /// Keeps rows that are on the host, or come there, from returning for a while.
  void stay_away(std::size_t unless_capacity_above = compute::kNoLimit) const noexcept;

  /// Says that a call on these rows found too little memory beside them.
  void note_shortage() const noexcept;

  [[nodiscard]] std::size_t spillable_bytes() const override;
  bool spill(std::size_t bytes) const override;

 private:
  using Clock = std::chrono::steady_clock;
  using Turn = std::unique_lock<std::timed_mutex>;

  [[nodiscard]] compute::Device& gpu() const noexcept { return *siting_.devices.front(); }
  /// These three are called in a Turn. They take no cancellation, whose interrupt might come back
  /// to this corpus and wait for the turn.
  void salvage_next_block() const;
  void move_to_host(std::size_t bytes) const;
  void move_to_gpu(std::size_t room) const;
  [[nodiscard]] std::size_t room_to_return(const Snapshot& on_host,
                                           const Cancellation& cancellation) const;
  void replace(index::Arrangement arrangement) const;

  runtime::Siting siting_;
  std::string name_;
  compute::RowFormat format_;
  std::optional<Hnsw> hnsw_;
  std::optional<Compression> compression_;
  std::uint32_t rows_ = 0;
  unsigned generation_ = fork_generation();

  mutable ArrangementPtr
      arrangement_;  ///< If it is managed, guarded by this one's fork_safe_mutex.
  mutable std::timed_mutex moving_;
  mutable index::Stretches salvaged_;  ///< The copies of a retreat so far. Guarded by `moving_`.
  mutable std::atomic<bool> is_retreating_{false};
  mutable std::atomic<bool> is_lost_{false};
  mutable std::atomic<Clock::time_point> stays_until_{};  ///< Before which no rows return.
  mutable std::atomic<std::size_t> stays_unless_above_{0};
};

}  // namespace nearfield::detail
