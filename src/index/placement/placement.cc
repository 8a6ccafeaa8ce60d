#include "index/placement/placement.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "index/segment/verification.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

/// A pessimistic rate for uploads to a GPU, in bytes a second.
constexpr double kSlowUpload = 1e9;

std::size_t gpu_bytes(const Version& version) {
  const SegmentPtr on_gpu = version.on_gpu();
  return on_gpu ? on_gpu->bytes() : 0;
}

/// Whether a GPU's shard has a sketch that the user did not insist on.
bool has_spare_sketch(const Shard& shard) {
  const Segment& segment = *shard.segment;
  return !segment.device->is_cpu() && segment.table->has_sketch() &&
         !segment.format.sketch.has_value();
}

}  // namespace

Placement::Placement(runtime::DeviceChoice devices, Version version)
    : devices_(std::move(devices)),
      name_(devices_.name()),
      has_graph_(version.shards.front().segment->hnsw.has_value()),
      can_change_(devices_.is_auto_gpu || std::ranges::any_of(version.shards, has_spare_sketch)),
      version_(std::make_shared<const Version>(std::move(version))) {}

const std::string& Placement::device_name() const noexcept {
  return devices_.is_auto_gpu ? version()->shards.front().segment->device->id() : name_;
}

VersionPtr Placement::version() const {
  if (!can_change_) {
    return version_;
  }
  const std::scoped_lock lock(fork_safe_mutex(this));
  return version_;
}

VersionPtr Placement::replace(Version next) const {
  auto other = std::make_shared<const Version>(std::move(next));
  const std::scoped_lock lock(fork_safe_mutex(this));
  version_.swap(other);
  return other;
}

void Placement::install(Version next, Direction direction) const {
  const std::size_t after = gpu_bytes(next);
  const bool is_spill = direction == Direction::kToHost;
  const VersionPtr other = replace(std::move(next));
  evacuated_.clear();
  is_evacuating_ = false;
  const std::size_t bytes = is_spill ? gpu_bytes(*other) - after : after - gpu_bytes(*other);
  runtime::RoutingCounts& counts = runtime::routing_counts(gpu());
  (is_spill ? counts.spilled_bytes : counts.returned_bytes) += bytes;
  write_log(LogLevel::kInfo,
            concat("moved ", bytes, " bytes of a corpus ",
                   is_spill ? "from " + gpu().id() + " to the host" : "back to " + gpu().id()));
}

VersionPtr Placement::version_for_use(Cancellation& cancellation, Verifying verifying) const {
  if (!devices_.is_auto_gpu) {
    VersionPtr current = version();
    if (verifying == Verifying::kAll) {
      verify_rows(*current->shards.front().segment, cancellation);  // Mapped rows are one shard.
    }
    return current;
  }
  if (generation_ != fork_generation()) {
    fail(ErrorCode::kDeviceError,
         "this object is on a GPU of the parent process, which a forked child cannot use; "
         "make a new one in the child, or start the child with spawn");
  }
  touch();
  runtime::Health health(gpu());
  if (!health.is_in_use()) {
    return evacuate(cancellation);
  }
  if (const auto lock = is_evacuating_ ? MoveLock(moving_, std::try_to_lock) : MoveLock(); lock) {
    evacuated_.clear();  // The GPU has come back in the middle of an evacuation.
    is_evacuating_ = false;
  }
  VersionPtr current = version();
  const Segment& last = *current->shards.back().segment;
  const std::size_t room = last.device->is_cpu() ? room_to_return(last, cancellation) : 0;
  if (room == 0) {
    return current;
  }
  if (const MoveLock lock(moving_, std::try_to_lock); lock && version() == current) {
    try {
      install(current->returned_to(gpu(), room), Direction::kToGpu);
    } catch (const DeviceFault& fault) {
      health.failed(fault);
      back_off(fault);
    }
  }
  return version();
}

std::size_t Placement::room_to_return(const Segment& on_host,
                                      const Cancellation& cancellation) const {
  if (Clock::now() < back_off_until_.load() && gpu().allocator().capacity() <= back_off_capacity_) {
    return 0;
  }
  const std::size_t available = gpu().allocator().available();
  std::size_t room = available - std::min(available, runtime::headroom(gpu()));
  // So that no one call is held up for long, rows without a graph return over several.
  if (!has_graph_) {
    room = std::min(room, std::size_t{2} << 30);
  }
  if (const Timeout left = cancellation.remaining()) {
    room = static_cast<std::size_t>(
        std::min(static_cast<double>(room), left->count() / 2 * kSlowUpload));
  }
  const std::size_t first = on_host.blocks.empty() ? 0 : on_host.blocks.front().allocated_bytes();
  return room >= (has_graph_ ? on_host.bytes() - on_host.sketch_bytes() : first) ? room : 0;
}

void Placement::back_off(const DeviceFault& fault) const noexcept {
  compute::Allocator& allocator = gpu().allocator();
  if (fault.is_lack_of_memory() && allocator.available() < runtime::headroom(gpu())) {
    return;  // The lack of room keeps the rows on the host by itself.
  }
  back_off_until_ = Clock::now() + std::chrono::seconds(10);
  back_off_capacity_ = fault.is_lack_of_memory() ? allocator.capacity() : compute::kNoLimit;
}

void Placement::evacuate_next_block() const {
  const VersionPtr current = version();
  const SegmentPtr on_gpu = current->on_gpu();
  if (!on_gpu) {
    return;  // Another thread has finished the evacuation.
  }
  is_evacuating_ = true;
  try {
    read_from_gpu(gpu(), [&] {
      if (const std::size_t next = evacuated_.size(); next < on_gpu->blocks.size()) {
        evacuated_.push_back(on_gpu->blocks[next].copy_to(runtime::cpu_device(), on_gpu->format));
      } else {
        // Each block has its replica by now, so only the graph is left to copy.
        install(current->spilled(SIZE_MAX), Direction::kToHost);
      }
    });
  } catch (const RowsLost&) {
    is_lost_ = true;
    throw;
  }
  is_lost_ = false;
}

VersionPtr Placement::evacuate(Cancellation& cancellation) const {
  constexpr std::chrono::milliseconds kWait{20};
  for (bool is_first = true;; is_first = false) {
    VersionPtr current = version();
    if (current->nearest_to_host().front().segment->device->is_cpu()) {
      return current;
    }
    if (!is_first) {
      cancellation.check();
    }
    if (const MoveLock lock(moving_, std::chrono::system_clock::now() + kWait); lock) {
      evacuate_next_block();
    }
  }
}

void Placement::drop_sketches_to_fit(std::size_t bytes) const {
  // Asking a GPU for its free memory takes longer than a small append, for which a sketch has left
  // room anyway.
  constexpr std::size_t kSmallAppend = std::size_t{1} << 20;
  if (!can_change_ || bytes < kSmallAppend) {
    return;
  }
  for (compute::Device* device : devices_.devices) {
    if (!device->is_cpu() && runtime::Health(*device).is_in_use() &&
        device->allocator().available() < bytes + runtime::headroom(*device)) {
      drop_sketches(*device);
    }
  }
}

std::size_t Placement::spare_sketch_bytes(const compute::Device& gpu) const {
  const VersionPtr current = version();
  std::size_t bytes = 0;
  for (const Shard& shard : current->shards) {
    if (shard.segment->device == &gpu && has_spare_sketch(shard)) {
      bytes += shard.segment->sketch_bytes();
    }
  }
  return bytes;
}

bool Placement::drop_sketches(const compute::Device& gpu) const {
  const MoveLock lock(moving_, std::try_to_lock);
  const std::size_t bytes = lock ? spare_sketch_bytes(gpu) : 0;
  if (bytes == 0) {
    return false;
  }
  Version next = *version();
  for (Shard& shard : next.shards) {
    if (shard.segment->device == &gpu && has_spare_sketch(shard)) {
      const auto plain = std::make_shared<Segment>(*shard.segment);
      plain->table = plain->table->without_sketch();
      shard.segment = plain;
    }
  }
  static_cast<void>(replace(std::move(next)));
  write_log(LogLevel::kInfo, concat("dropped a sketch of ", bytes, " bytes on ", gpu.id()));
  return true;
}

std::size_t Placement::spillable_bytes() const {
  const VersionPtr current = version();
  // Any further holder is a call.
  if (!devices_.is_auto_gpu || current.use_count() > 2) {
    return 0;
  }
  return gpu_bytes(*current) - spare_sketch_bytes(gpu());
}

bool Placement::spill(std::size_t bytes) const {
  const MoveLock lock(moving_, std::try_to_lock);
  try {
    if (lock && version()->on_gpu()) {
      install(version()->spilled(bytes), Direction::kToHost);
      return true;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the rows stay where they are.
  }
  return false;
}

bool Placement::Attempt::is_direct(bool involves_gpu) const noexcept {
  return shards.size() == 1 &&
         (!involves_gpu || shards.front().segment->device == placement_.devices_.devices.front());
}

void Placement::Attempt::begin(const Options& options, Cancellation& cancellation) {
  reason = placement_.devices_.reason;
  streaming_gpu = nullptr;
  if (placement_.devices_.is_auto_gpu) {
    choose_under_auto(options, cancellation);
  } else {
    version_ = placement_.version_for_use(cancellation, options.verifying);
    shards = version_->shards;
  }
  runtime::Operation::runs_on(*shards.front().segment->device);
}

void Placement::Attempt::choose_under_auto(const Options& options, Cancellation& cancellation) {
  compute::Device& gpu = placement_.gpu();
  route_.reset();
  if (failure_.empty()) {
    version_ = has_spilled_ ? placement_.version() : placement_.version_for_use(cancellation);
    if (!runtime::Health(gpu).is_in_use()) {
      failure_ = concat(gpu.id(), " is out of use after repeated failures");
    }
  }
  if (!failure_.empty()) {
    version_ = placement_.evacuate(cancellation);
    ++runtime::routing_counts(gpu).fallbacks;
    shards = version_->nearest_to_host();
    reason = failure_;
  } else if (version_->shards.back().segment->device->is_cpu()) {
    shards = version_->shards;
    reason = "the GPU does not hold all the rows now";
    streaming_gpu = &gpu;
  } else if (!version_->mirror.empty() && options.route) {
    route_.emplace(
        options.route(*version_->shards.front().segment, *version_->mirror.front().segment));
    watch_.emplace();
    shards = route_->is_to_gpu() ? version_->shards : version_->mirror;
    reason = route_->reason();
  } else {
    shards = options.prefers_host ? version_->nearest_to_host() : version_->shards;
  }
}

void Placement::Attempt::succeeded() {
  if (route_ && watch_) {
    route_->took(watch_->seconds());
  }
  if (placement_.devices_.is_auto_gpu && !shards.front().segment->device->is_cpu()) {
    runtime::Health(placement_.gpu()).succeeded();
  }
}

bool Placement::Attempt::failed(const DeviceFault& fault) {
  // This try has kept alive a sketch that was dropped to make room for it.
  if (fault.is_lack_of_memory() && version_ &&
      std::ranges::any_of(version_->shards, has_spare_sketch) && version_ != placement_.version() &&
      !std::exchange(has_let_sketch_go_, true)) {
    version_ = nullptr;
    return true;
  }
  if (!placement_.devices_.is_auto_gpu || !failure_.empty()) {
    return false;
  }
  compute::Device& gpu = placement_.gpu();
  const bool has_mirror = version_ && !version_->mirror.empty();
  version_ = nullptr;
  // A mirror answers the call without moving any rows.
  const bool needs_room = fault.is_lack_of_memory() && !has_mirror;
  if (needs_room || !fault.is_lack_of_memory()) {
    placement_.back_off(fault);
  }
  if (needs_room && !placement_.has_graph_ && !std::exchange(has_spilled_, true) &&
      placement_.spill(runtime::headroom(gpu))) {
    return true;
  }
  runtime::Health(gpu).failed(fault);
  failure_ = concat(gpu.id(), fault.is_lack_of_memory() ? " is full" : " failed");
  return true;
}

}  // namespace nearfield::index
