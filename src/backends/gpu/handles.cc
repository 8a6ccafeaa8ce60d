#include "backends/gpu/handles.h"

#include "base/errors.h"

namespace nearfield::gpu {

Gpu::Selection::Selection(const Gpu& gpu) {
  if (gpu.is_inherited()) {
    fail(ErrorCode::kDeviceError,
         "this object is on a GPU of the parent process, which a forked child cannot use; "
         "make a new one in the child, or start the child with spawn");
  }
  previous_ = platform::select_device(gpu.ordinal_);
}

Gpu::Selection::~Selection() {
  if (previous_) {
    platform::restore_device(*previous_);
  }
}

GpuEvent::~GpuEvent() {
  gpu_.clean_up([&] { platform::destroy_event(handle_); });
}

bool GpuEvent::done() const {
  const Gpu::Selection selection(gpu_);
  if (!passed_ && platform::is_passed(handle_)) {
    passed_ = true;
  }
  return passed_;
}

void GpuEvent::order_before(Stream stream) const {
  const Gpu::Selection selection(gpu_);
  if (!passed_) {
    platform::wait(stream, handle_);
  }
}

}  // namespace nearfield::gpu
