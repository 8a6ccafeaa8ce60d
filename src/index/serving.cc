#include "index/serving.h"

#include <utility>

#include "runtime/statistics.h"

namespace nearfield::index {

Venue Attempts::next() {
  Venue venue;
  if (corpus_.siting().is_managed) {
    venue = managed_venue();
  } else {
    arrangement_ = corpus_.arrangement();
    venue = {.pieces = arrangement_->pieces, .reason = corpus_.siting().reason};
  }
  const compute::Device& device = *venue.pieces.front().snapshot->device;
  uses_gpu_ = corpus_.siting().is_managed && !device.is_cpu();
  runtime::Operation::runs_on(device);
  return venue;
}

Venue Attempts::managed_venue() {
  route_.reset();
  if (failure_.empty()) {
    arrangement_ =
        has_made_room_ ? corpus_.arrangement() : corpus_.arrangement_for_use(cancellation_);
    if (!runtime::Health(gpu()).is_in_use()) {
      failure_ = concat(gpu().id(), " is out of use after repeated failures");
    }
  }
  if (!failure_.empty()) {
    arrangement_ = corpus_.retreat(cancellation_);
    ++runtime::routing_counts(gpu()).fallbacks;
    return {.pieces = arrangement_->nearest_to_host(), .reason = failure_};
  }
  const auto& [pieces, mirror] = *arrangement_;
  if (pieces.back().snapshot->device->is_cpu()) {
    return {pieces, "the GPU does not hold all the rows now", &gpu()};
  }
  if (!mirror.empty() && wish_.route) {
    route_.emplace(wish_.route(pieces.front(), mirror.front()));
    watch_.emplace();
    return {.pieces = route_->is_to_gpu() ? pieces : mirror, .reason = route_->reason()};
  }
  return {.pieces = wish_.prefers_host ? arrangement_->nearest_to_host() : pieces,
          .reason = corpus_.siting().reason};
}

void Attempts::succeeded() {
  if (route_ && watch_) {
    route_->took(watch_->seconds());
  }
  if (uses_gpu_) {
    runtime::Health(gpu()).succeeded();
  }
}

bool Attempts::failed(const DeviceFault& fault) {
  if (!corpus_.siting().is_managed || !failure_.empty()) {
    return false;
  }
  const bool has_mirror = arrangement_ && !arrangement_->mirror.empty();
  arrangement_ = nullptr;
  if (fault.is_lack_of_memory() && !has_mirror) {
    corpus_.note_shortage();
    if (!corpus_.hnsw() && !std::exchange(has_made_room_, true) &&
        corpus_.spill(runtime::headroom(gpu()))) {
      return true;
    }
  }
  if (!fault.is_lack_of_memory()) {
    corpus_.stay_away();  // Or a call that always fails would move the rows both ways each time.
  }
  runtime::Health(gpu()).failed(fault);
  failure_ = concat(gpu().id(), fault.is_lack_of_memory() ? " is full" : " failed");
  return true;
}

}  // namespace nearfield::index
