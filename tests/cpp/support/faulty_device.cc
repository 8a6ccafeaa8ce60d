#include "support/faulty_device.h"

#include <utility>

#include "base/errors.h"
#include "runtime/registry.h"

namespace nearfield::test {
namespace {

using compute::Buffer;
using compute::Context;

class FaultyQueue final : public compute::Queue {
 public:
  FaultyQueue(FaultyDevice& device, std::unique_ptr<Queue> inner)
      : device_(device), inner_(std::move(inner)) {}

  /// The inner queue, unless this step fails.
  [[nodiscard]] Queue& next() {
    device_.step(false);
    return *inner_;
  }

  void use_stream(std::optional<Stream> stream) override { next().use_stream(stream); }
  [[nodiscard]] Stream stream() const noexcept override { return inner_->stream(); }
  [[nodiscard]] compute::EventPtr record() override { return next().record(); }
  void finish(Cancellation& cancellation) override { next().finish(cancellation); }
  void copy(const Buffer& to, const Buffer& from) override { next().copy(to, from); }
  void fill(const Buffer& buffer, std::uint8_t byte) override { next().fill(buffer, byte); }
  void encode(const compute::EncodeArgs& args, Context lent) override { next().encode(args, lent); }
  void quantize(const compute::QuantizeArgs& args, Context lent) override {
    next().quantize(args, lent);
  }
  void sketch(const compute::SketchArgs& args, Context lent) override { next().sketch(args, lent); }
  void decode(const compute::DecodeArgs& args, Context lent) override { next().decode(args, lent); }
  void scan(const compute::ScanArgs& args, Context lent) override { next().scan(args, lent); }
  void score(const compute::ScoreArgs& args, Context lent) override { next().score(args, lent); }
  void maxsim(const compute::MaxSimArgs& args, Context lent) override { next().maxsim(args, lent); }
  void select(const compute::SelectArgs& args, Context lent) override { next().select(args, lent); }
  void mask(const compute::MaskArgs& args, Context lent) override { next().mask(args, lent); }
  void list(const compute::ListArgs& args, Context lent) override { next().list(args, lent); }
  void walk(const compute::WalkArgs& args, Context lent) override { next().walk(args, lent); }
  void probe(const compute::ProbeArgs& args, Context lent) override { next().probe(args, lent); }
  void link(const compute::LinkArgs& args, Context lent) override { next().link(args, lent); }
  void spread(const compute::SpreadArgs& args, Context lent) override { next().spread(args, lent); }
  void splice(const compute::SpliceArgs& args, Context lent) override { next().splice(args, lent); }
  void read(const compute::RowTable& table, const ScanConfig& config, Context lent) override {
    next().read(table, config, lent);
  }
  [[nodiscard]] std::vector<KernelReport> profile(const std::function<void()>& work) override {
    return next().profile(work);
  }

 private:
  FaultyDevice& device_;
  std::unique_ptr<Queue> inner_;
};

}  // namespace

FaultyDevice& FaultyDevice::around(compute::Device& inner) {
  static std::map<const Device*, FaultyDevice*> made;
  FaultyDevice*& device = made[&inner];
  if (device == nullptr) {
    auto fresh = std::make_unique<FaultyDevice>(inner);
    device = fresh.get();
    runtime::add_device(std::move(fresh));
  }
  return *device;
}

void FaultyDevice::fail_after(std::size_t steps, ErrorCode code, std::size_t count) {
  const std::scoped_lock lock(mutex_);
  steps_left_ = steps;
  failures_left_ = count;
  code_ = code;
}

void FaultyDevice::lose_after(std::size_t steps) {
  fail_after(steps, ErrorCode::kDeviceError, SIZE_MAX);
  const std::scoped_lock lock(mutex_);
  spoils_ = true;
}

bool FaultyDevice::mend() {
  const std::scoped_lock lock(mutex_);
  failures_left_ = 0;
  spoils_ = false;
  return std::exchange(has_failed_, false);
}

void FaultyDevice::step(bool is_allocation) {
  const std::scoped_lock lock(mutex_);
  if (failures_left_ == 0 || (code_ == ErrorCode::kOutOfMemory && !is_allocation)) {
    return;
  }
  if (steps_left_ > 0) {
    --steps_left_;
    return;
  }
  --failures_left_;
  has_failed_ = true;
  if (std::exchange(spoils_, false)) {
    spoil_memory();
  }
  throw DeviceFault(code_, "the device was told to fail");
}

void FaultyDevice::spoil_memory() {
  inner_.synchronize();
  const auto queue = inner_.make_queue();
  for (const auto& [address, held] : buffers_) {
    if (held.second == compute::MemoryKind::kDevice) {
      queue->fill(held.first, 0xFF);
    }
  }
  inner_.synchronize();
}

std::unique_ptr<compute::Queue> FaultyDevice::make_queue() {
  step(false);
  return std::make_unique<FaultyQueue>(*this, inner_.make_queue());
}

std::shared_ptr<const compute::RowTable> FaultyDevice::make_table(
    compute::RowFormat format, std::vector<compute::Block> blocks, compute::Queue& queue) {
  return inner_.make_table(format, std::move(blocks), dynamic_cast<FaultyQueue&>(queue).next());
}

compute::Allocation FaultyDevice::acquire(std::size_t size, compute::MemoryKind memory_kind) {
  step(true);
  const Buffer buffer = inner_.allocator().allocate(size, memory_kind);
  const std::scoped_lock lock(mutex_);
  buffers_[buffer.address()] = {buffer, memory_kind};
  return {
      .handle = buffer.address(), .host = buffer.host(), .size = size, .memory_kind = memory_kind};
}

void FaultyDevice::release(const compute::Allocation& allocation) noexcept {
  const std::scoped_lock lock(mutex_);
  buffers_.erase(allocation.handle);
}

}  // namespace nearfield::test
