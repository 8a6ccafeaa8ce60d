#include "runtime/lane.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "base/process.h"

namespace nearfield::runtime {
namespace {

// Once a device has this many pooled lanes busy on other streams, a call shares one of them instead
// of making another.
constexpr std::size_t kMostBusyLanes = 8;
// The most scratch memory that a device's idle lanes keep in total.
constexpr std::size_t kMostKeptBytes = std::size_t{768} << 20;

struct LanePool {
  std::mutex mutex;
  std::map<compute::Device*, std::vector<std::unique_ptr<Lane>>> waiting;
};

struct KeptInputs {
  struct Kept {
    compute::EventPtr until;
    std::shared_ptr<const void> owner;
  };
  std::mutex mutex;
  std::deque<Kept> kept;
  std::atomic<bool> any{false};
};

std::size_t bytes_of(const Lane& lane) { return lane.scratch.size() + lane.staging.size(); }

}  // namespace

Lane::Lane(compute::Device& owner)
    : device(owner),
      queue(owner.make_queue()),
      scratch(owner.allocator(), compute::MemoryKind::kDevice),
      staging(owner.allocator(), compute::MemoryKind::kStaging) {}

PooledLane borrow_lane(compute::Device& device, std::optional<Stream> stream) {
  auto& pool = per_process<LanePool>();
  {
    const std::scoped_lock lock(pool.mutex);
    auto& lanes = pool.waiting[&device];
    const auto last_that = [&](const auto& holds) {
      return std::find_if(lanes.rbegin(), lanes.rend(), holds);
    };
    // Prefer the lane that last served this stream, so that not every lane grows to the largest
    // call's scratch.
    auto chosen = last_that([&](const auto& lane) {
      return lane->stream == stream && (stream || compute::is_done(lane->unfinished));
    });
    if (chosen == lanes.rend()) {
      chosen = last_that([](const auto& lane) { return compute::is_done(lane->unfinished); });
    }
    if (chosen == lanes.rend() && lanes.size() >= kMostBusyLanes) {
      --chosen;
    }
    if (chosen != lanes.rend()) {
      PooledLane lane(chosen->release());
      lanes.erase(std::next(chosen).base());
      return lane;
    }
  }
  return PooledLane(new Lane(device));
}

void ReturnLane::operator()(Lane* lane) const noexcept {
  std::unique_ptr<Lane> owned(lane);
  try {
    auto& pool = per_process<LanePool>();
    const std::scoped_lock lock(pool.mutex);
    auto& lanes = pool.waiting[&lane->device];
    std::size_t kept = bytes_of(*lane);
    for (const auto& other : lanes) {
      kept += bytes_of(*other);
    }
    // Freeing a lane that is still at work would wait for it.
    if (kept <= kMostKeptBytes || (lane->unfinished && lanes.size() < kMostBusyLanes)) {
      lanes.push_back(std::move(owned));
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the lane is just dropped.
  }
}

void keep_until(compute::EventPtr event, std::shared_ptr<const void> owner) {
  auto& inputs = per_process<KeptInputs>();
  const std::scoped_lock lock(inputs.mutex);
  inputs.kept.push_back({std::move(event), std::move(owner)});
  inputs.any = true;
}

void release_passed() {
  auto& inputs = per_process<KeptInputs>();
  if (!inputs.any) {
    return;
  }
  // Destroyed after the lock is gone: an owner's deleter may do anything.
  std::vector<KeptInputs::Kept> passed;
  const std::scoped_lock lock(inputs.mutex);
  while (!inputs.kept.empty() && compute::is_done(inputs.kept.front().until)) {
    passed.push_back(std::move(inputs.kept.front()));
    inputs.kept.pop_front();
  }
  inputs.any = !inputs.kept.empty();
}

bool drop_waiting_lanes(compute::Device& device) {
  std::vector<std::unique_ptr<Lane>> taken;
  {
    auto& pool = per_process<LanePool>();
    const std::scoped_lock lock(pool.mutex);
    taken.swap(pool.waiting[&device]);
  }
  return std::ranges::any_of(taken, [](const auto& lane) { return lane->scratch.size() > 0; });
}

void trim_lanes() {
  std::map<compute::Device*, std::vector<std::unique_ptr<Lane>>> taken;
  {
    auto& pool = per_process<LanePool>();
    const std::scoped_lock lock(pool.mutex);
    for (auto& [device, lanes] : pool.waiting) {
      taken[device].swap(lanes);
    }
  }
  for (auto& [device, lanes] : taken) {
    device->synchronize();
    lanes.clear();
  }
  release_passed();
  for (const auto& [device, lanes] : taken) {
    device->allocator().trim();
  }
}

}  // namespace nearfield::runtime
