#include "index/corpus_state.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/log.h"
#include "index/access.h"
#include "runtime/statistics.h"

namespace nearfield::detail {
namespace {

using index::Arrangement;
using index::SnapshotPtr;
using index::Stretch;
using index::Stretches;

/// The least that a copy to a GPU can be counted on to move in a second.
constexpr double kSlowUpload = 1e9;

Stretches joined(std::span<const Stretch> first, std::span<const Stretch> second) {
  Stretches both(first.begin(), first.end());
  both.insert(both.end(), second.begin(), second.end());
  return both;
}

Stretches stretches_of(const SnapshotPtr& snapshot) {
  return snapshot ? snapshot->stretches() : Stretches();
}

}  // namespace

Corpus CorpusState::make(runtime::Siting siting, Arrangement arrangement,
                         std::optional<Compression> compression) {
  const auto state = std::make_shared<const CorpusState>(std::move(siting), std::move(arrangement),
                                                         std::move(compression));
  if (state->siting().is_managed) {
    runtime::offer_for_spilling(state->gpu(), state);
  }
  return Access::make<Corpus>(state);
}

CorpusState::CorpusState(runtime::Siting siting, Arrangement arrangement,
                         std::optional<Compression> compression)
    : siting_(std::move(siting)),
      name_(siting_.name()),
      format_(arrangement.pieces.front().snapshot->format()),
      hnsw_(arrangement.pieces.front().snapshot->hnsw),
      compression_(std::move(compression)),
      arrangement_(std::make_shared<const Arrangement>(std::move(arrangement))) {
  for (const index::Piece& piece : arrangement_->pieces) {
    rows_ += piece.rows.size();
  }
}

const std::string& CorpusState::device_name() const noexcept {
  return siting_.is_managed ? arrangement()->pieces.front().snapshot->device->id() : name_;
}

CorpusState::ArrangementPtr CorpusState::arrangement() const {
  if (!siting_.is_managed) {
    return arrangement_;
  }
  const std::scoped_lock lock(fork_safe_mutex(this));
  return arrangement_;
}

void CorpusState::replace(Arrangement arrangement) const {
  auto other = std::make_shared<const Arrangement>(std::move(arrangement));
  salvaged_.clear();
  is_retreating_ = false;
  const std::scoped_lock lock(fork_safe_mutex(this));
  arrangement_.swap(other);  // The old one goes after the lock.
}

CorpusState::ArrangementPtr CorpusState::arrangement_for_use(Cancellation& cancellation) const {
  if (!siting_.is_managed) {
    return arrangement_;
  }
  if (generation_ != fork_generation()) {
    fail(ErrorCode::kDeviceError,
         "this object is on a GPU of the parent process, which a forked child cannot use; "
         "make a new one in the child, or start the child with spawn");
  }
  touch();
  runtime::Health health(gpu());
  if (!health.is_in_use()) {
    return retreat(cancellation);
  }
  if (const Turn turn = is_retreating_ ? Turn(moving_, std::try_to_lock) : Turn(); turn) {
    salvaged_.clear();  // The GPU has come back in the middle of a retreat.
    is_retreating_ = false;
  }
  ArrangementPtr current = arrangement();
  const Snapshot& last = *current->pieces.back().snapshot;
  const std::size_t room = last.device->is_cpu() ? room_to_return(last, cancellation) : 0;
  if (room == 0) {
    return current;
  }
  if (const Turn turn(moving_, std::try_to_lock); turn) {
    try {
      move_to_gpu(room);
    } catch (const DeviceFault& fault) {
      health.failed(fault);
      if (fault.is_lack_of_memory()) {
        note_shortage();
      } else {
        stay_away();
      }
    }
  }
  return arrangement();
}

std::size_t CorpusState::room_to_return(const Snapshot& on_host,
                                        const Cancellation& cancellation) const {
  if (Clock::now() < stays_until_.load() && gpu().allocator().capacity() <= stays_unless_above_) {
    return 0;
  }
  const std::size_t available = gpu().allocator().available();
  std::size_t room = available - std::min(available, runtime::headroom(gpu()));
  // No call is held up for long: flat rows come back over several.
  if (!hnsw_) {
    room = std::min(room, std::size_t{2} << 30);
  }
  if (const Timeout left = cancellation.remaining()) {
    room = static_cast<std::size_t>(
        std::min(static_cast<double>(room), left->count() / 2 * kSlowUpload));
  }
  const std::size_t first = on_host.extents.empty() ? 0 : on_host.extents[0]->memory().allocated();
  return room >= (hnsw_ ? on_host.bytes() : first) ? room : 0;
}

void CorpusState::move_to_gpu(std::size_t room) const {
  Cancellation never;
  const ArrangementPtr old = arrangement();
  const SnapshotPtr on_host = old->on_host();
  if (!on_host || (hnsw_ && on_host->bytes() > room)) {
    return;
  }
  const Stretches stretches = on_host->stretches();
  const std::span waiting(stretches);
  std::size_t count = 0;
  while (count < waiting.size() && index::allocated_bytes(waiting.first(count + 1)) <= room) {
    ++count;
  }
  const SnapshotPtr before = old->on_gpu();
  SnapshotPtr on_gpu;
  if (!before && count == waiting.size()) {
    on_gpu = index::copy_snapshot(*on_host, gpu(), never);
    replace(
        Arrangement::managed(on_gpu, nullptr, index::deserves_mirror(*on_gpu) ? on_host : nullptr));
  } else {
    const Stretches copies = index::copy_stretches(waiting.first(count), format_, gpu(), never);
    on_gpu = index::make_snapshot(gpu(), format_, joined(stretches_of(before), copies));
    SnapshotPtr rest;
    SnapshotPtr mirror;
    if (count < waiting.size()) {
      rest = index::make_snapshot(*on_host->device, format_, joined({}, waiting.subspan(count)));
    } else if (index::deserves_mirror(*on_gpu)) {
      mirror = index::copy_snapshot(*on_gpu, *on_host->device, never);
    }
    replace(Arrangement::managed(on_gpu, std::move(rest), std::move(mirror)));
  }
  const std::size_t bytes = on_gpu->bytes() - (before ? before->bytes() : 0);
  runtime::routing_counts(gpu()).returned_bytes += bytes;
  write_log(LogLevel::kInfo, concat("moved ", bytes, " bytes of a corpus back to ", gpu().id()));
}

void CorpusState::move_to_host(std::size_t bytes) const {
  Cancellation never;
  const ArrangementPtr old = arrangement();
  const SnapshotPtr on_gpu = old->on_gpu();
  if (!on_gpu) {
    return;
  }
  compute::Device& cpu = runtime::cpu_device();
  SnapshotPtr staying;
  SnapshotPtr on_host;
  if (!old->mirror.empty()) {
    on_host = old->mirror.front().snapshot;
  } else if (hnsw_) {
    on_host = index::copy_snapshot(*on_gpu, cpu, never);
  } else {
    const Stretches stretches = on_gpu->stretches();
    const std::span all(stretches);
    std::size_t kept = all.size();
    while (kept > 0 && index::allocated_bytes(all.subspan(kept)) < bytes) {
      --kept;
    }
    try {
      staying =
          kept > 0 ? index::make_snapshot(gpu(), format_, joined(all.first(kept), {})) : nullptr;
    } catch (const DeviceFault&) {
      kept = 0;  // There is not even room for the table of the blocks that would stay.
    }
    const Stretches copies = index::copy_stretches(all.subspan(kept), format_, cpu, never);
    on_host = index::make_snapshot(cpu, format_, joined(copies, stretches_of(old->on_host())));
  }
  const std::size_t moved = on_gpu->bytes() - (staying ? staying->bytes() : 0);
  replace(Arrangement::managed(std::move(staying), std::move(on_host)));
  runtime::routing_counts(gpu()).spilled_bytes += moved;
  write_log(LogLevel::kInfo,
            concat("moved ", moved, " bytes of a corpus from ", gpu().id(), " to the host"));
}

void CorpusState::salvage_next_block() const {
  const ArrangementPtr current = arrangement();
  const Stretches all = stretches_of(current->on_gpu());
  is_retreating_ = true;
  try {
    index::salvage(gpu(), [&] {
      if (salvaged_.size() < all.size()) {
        salvaged_.push_back(
            index::Extent::copy(all[salvaged_.size()], format_, runtime::cpu_device()));
      } else {
        move_to_host(SIZE_MAX);
      }
    });
  } catch (const index::RowsLost&) {
    is_lost_ = true;
    throw;
  }
  is_lost_ = false;
}

CorpusState::ArrangementPtr CorpusState::retreat(Cancellation& cancellation) const {
  for (bool is_first = true;; is_first = false) {
    ArrangementPtr current = arrangement();
    if (current->nearest_to_host().front().snapshot->device->is_cpu()) {
      return current;
    }
    if (!is_first) {
      cancellation.check();
    }
    if (const Turn turn(moving_, std::chrono::system_clock::now() + std::chrono::milliseconds(20));
        turn) {
      salvage_next_block();
    }
  }
}

void CorpusState::stay_away(std::size_t unless_capacity_above) const noexcept {
  stays_until_ = Clock::now() + std::chrono::seconds(10);
  stays_unless_above_ = unless_capacity_above;
}

// With less than the headroom, lack of room keeps the rows away by itself.
void CorpusState::note_shortage() const noexcept {
  if (gpu().allocator().available() >= runtime::headroom(gpu())) {
    stay_away(gpu().allocator().capacity());
  }
}

std::size_t CorpusState::spillable_bytes() const {
  const ArrangementPtr current = arrangement();
  const Snapshot& first = *current->pieces.front().snapshot;
  return current.use_count() <= 2 && !first.device->is_cpu() ? first.bytes() : 0;
}

bool CorpusState::spill(std::size_t bytes) const {
  const Turn turn(moving_, std::try_to_lock);
  try {
    if (turn && arrangement()->on_gpu()) {
      move_to_host(bytes);
      return true;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the rows stay where they are.
  }
  return false;
}

}  // namespace nearfield::detail
