#include "runtime/pressure.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/lane.h"
#include "runtime/per_device.h"

namespace nearfield::runtime {
namespace {

struct Offers {
  std::mutex mutex;
  std::vector<std::weak_ptr<const Spillable>> all;
};

constinit std::atomic<std::uint64_t> use_count{0};
constinit thread_local bool is_spilling = false;
constinit thread_local std::uint64_t drop_count = 0;

/// A spill allocates a little itself, which must not start another.
struct SpillScope {
  SpillScope() noexcept { is_spilling = true; }
  SpillScope(const SpillScope&) = delete;
  SpillScope& operator=(const SpillScope&) = delete;
  ~SpillScope() { is_spilling = false; }
};

/// The GPU's spillables, least recently used first.
std::vector<std::shared_ptr<const Spillable>> candidates(const compute::Device& gpu) {
  std::vector<std::pair<std::uint64_t, std::shared_ptr<const Spillable>>> dated;
  auto& offers = per_device<Offers>(gpu);
  {
    const std::scoped_lock lock(offers.mutex);
    for (const auto& offer : offers.all) {
      if (auto spillable = offer.lock()) {
        dated.emplace_back(spillable->last_use(), std::move(spillable));
      }
    }
  }
  std::ranges::sort(dated);
  std::vector<std::shared_ptr<const Spillable>> sorted;
  sorted.reserve(dated.size());
  for (auto& [last_use, spillable] : dated) {
    sorted.push_back(std::move(spillable));
  }
  return sorted;
}

/// Asks the least recently used candidate that can to drop its sketches, or else to spill `wanted`
/// bytes. Does nothing if all of them together have fewer than `least`.
bool spill_some(const compute::Device& gpu, std::size_t wanted, std::size_t least) {
  if (is_spilling) {
    return false;
  }
  const SpillScope scope;
  const auto sorted = candidates(gpu);
  std::size_t spare = 0;
  for (const auto& candidate : sorted) {
    spare += candidate->spare_sketch_bytes(gpu) + candidate->spillable_bytes();
  }
  if (spare < least) {
    return false;
  }
  if (std::ranges::any_of(sorted, [&](const auto& one) { return one->drop_sketches(gpu); })) {
    ++drop_count;
    return true;
  }
  return std::ranges::any_of(sorted, [&](const auto& candidate) {
    return candidate->spillable_bytes() > 0 && candidate->spill(wanted);
  });
}

}  // namespace

void Spillable::touch() const noexcept {
  // Most calls use the same spillable as the call before, and then need no atomic write.
  if (last_use_ != use_count || last_use_ == 0) {
    last_use_ = ++use_count;
  }
}

void offer_for_spilling(const compute::Device& gpu,
                        const std::shared_ptr<const Spillable>& spillable) {
  auto& offers = per_device<Offers>(gpu);
  const std::scoped_lock lock(offers.mutex);
  if (offers.all.size() == offers.all.capacity()) {
    std::erase_if(offers.all, [](const auto& offer) { return offer.expired(); });
    offers.all.reserve(2 * offers.all.size());
  }
  offers.all.push_back(spillable);
}

bool relieve(compute::Device& gpu, std::size_t bytes, unsigned earlier_steps) {
  compute::Allocator& allocator = gpu.allocator();
  if (bytes > allocator.capacity()) {
    return false;
  }
  // Only once, as other threads keep returning lanes.
  if (earlier_steps == 0 && drop_waiting_lanes(gpu)) {
    return true;
  }
  const std::size_t needed = allocator.stats(compute::MemoryKind::kDevice).in_use + bytes;
  // A device may refuse although it says that it has the memory.
  const std::size_t lack = needed - std::min(needed - 1, allocator.capacity());
  return spill_some(gpu, lack, lack);
}

std::uint64_t sketch_drops() noexcept { return drop_count; }

bool make_room(compute::Device& gpu, std::size_t bytes) {
  for (unsigned steps = 0; gpu.allocator().available() < bytes; ++steps) {
    if (!relieve(gpu, bytes, steps)) {
      return false;
    }
  }
  return true;
}

void enforce_budget(compute::Device& gpu) {
  const compute::Budget& budget = gpu.allocator().budget();
  const auto excess = [&] {
    gpu.allocator().trim();
    const std::size_t held = budget.held();
    return held - std::min(held, budget.limit());
  };
  if (budget.held() > budget.limit() && excess() > 0) {
    static_cast<void>(drop_waiting_lanes(gpu));
    for (std::size_t bytes = excess(); bytes > 0 && spill_some(gpu, bytes + headroom(gpu), 0);) {
      bytes = excess();
    }
  }
}

std::size_t headroom(compute::Device& gpu) {
  return std::min(gpu.allocator().capacity() / 4, std::size_t{1} << 30);
}

}  // namespace nearfield::runtime
