#include "backends/gpu/queue.h"

#include <chrono>
#include <memory>
#include <thread>

#include "backends/gpu/graph/graph.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/maxsim/maxsim.h"
#include "backends/gpu/scan.h"
#include "backends/gpu/sketch/sketch.h"

namespace nearfield::gpu {

GpuQueue::GpuQueue(Gpu gpu, const platform::Capabilities& capabilities, const Tuning& tuning,
                   compute::Allocator& allocator)
    : gpu_(gpu), launcher_(gpu, capabilities, tuning, allocator) {
  const Gpu::Selection selection(gpu_);
  own_stream_ = platform::create_stream();
  launcher_.set_stream(own_stream_);
}

GpuQueue::~GpuQueue() {
  gpu_.clean_up([&] { platform::destroy_stream(own_stream_); });
}

void GpuQueue::use_stream(std::optional<Stream> stream) {
  const Gpu::Selection selection(gpu_);  // Every call starts here, so a forked child stops here.
  launcher_.set_stream(stream.value_or(own_stream_));
}

compute::EventPtr GpuQueue::record() {
  const Gpu::Selection selection(gpu_);
  auto event = std::make_shared<GpuEvent>(gpu_);
  platform::record(event->handle(), stream());
  return event;
}

void GpuQueue::finish(Cancellation& cancellation) {
  using std::chrono::steady_clock;
  const Gpu::Selection selection(gpu_);
  // Polling has the lowest latency, and can be cancelled. After 20 ms, sleeping between polls adds
  // no noticeable delay.
  const auto nap_from = steady_clock::now() + std::chrono::milliseconds(20);
  while (!platform::is_idle(stream())) {
    cancellation.check();
    if (steady_clock::now() > nap_from) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

void GpuQueue::copy(const compute::Buffer& to, const compute::Buffer& from) {
  const Gpu::Selection selection(gpu_);
  if (from.size() > 0) {
    platform::copy(to.address(), from.address(), from.size(), stream());
  }
}

void GpuQueue::fill(const compute::Buffer& buffer, std::uint8_t byte) {
  const Gpu::Selection selection(gpu_);
  if (buffer.size() > 0) {
    platform::fill(buffer.address(), byte, buffer.size(), stream());
  }
}

void GpuQueue::encode(const compute::EncodeArgs& args, compute::Context /*context*/) {
  const Gpu::Selection selection(gpu_);
  encode_rows(launcher_, args);
}

void GpuQueue::quantize(const compute::QuantizeArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  quantize_rows(launcher_, context.workspace, args);
}

void GpuQueue::sketch(const compute::SketchArgs& args, compute::Context /*context*/) {
  const Gpu::Selection selection(gpu_);
  sketch_rows(launcher_, args);
}

void GpuQueue::decode(const compute::DecodeArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  args.table->format().is_coded() ? decode_codes(launcher_, context.workspace, args)
                                  : decode_rows(launcher_, args);
}

void GpuQueue::scan(const compute::ScanArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  run_scan(launcher_, context.workspace, args);
}

void GpuQueue::score(const compute::ScoreArgs& args, compute::Context /*context*/) {
  const Gpu::Selection selection(gpu_);
  run_score(launcher_, args);
}

void GpuQueue::maxsim(const compute::MaxSimArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  run_maxsim(launcher_, context.workspace, args);
}

void GpuQueue::select(const compute::SelectArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  select_columns(launcher_, context.workspace, args);
}

void GpuQueue::mask(const compute::MaskArgs& args, compute::Context /*context*/) {
  const Gpu::Selection selection(gpu_);
  change_bits(launcher_, args);
}

void GpuQueue::list(const compute::ListArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  sort_lists(launcher_, context.workspace, args);
}

void GpuQueue::walk(const compute::WalkArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  walk_graph(launcher_, context.workspace, args);
}

void GpuQueue::probe(const compute::ProbeArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  probe_graph(launcher_, context.workspace, args);
}

void GpuQueue::link(const compute::LinkArgs& args, compute::Context context) {
  const Gpu::Selection selection(gpu_);
  link_rows(launcher_, context.workspace, args);
}

void GpuQueue::spread(const compute::SpreadArgs& args, compute::Context /*context*/) {
  const Gpu::Selection selection(gpu_);
  spread_reach(launcher_, args);
}

void GpuQueue::splice(const compute::SpliceArgs& args, compute::Context /*context*/) {
  const Gpu::Selection selection(gpu_);
  splice_rows(launcher_, args);
}

void GpuQueue::read(const compute::RowTable& table, const ScanConfig& config,
                    compute::Context context) {
  const Gpu::Selection selection(gpu_);
  read_rows(launcher_, context.workspace, view_of({.table = &table, .config = config}),
            config.block_size);
}

std::vector<KernelReport> GpuQueue::profile(const std::function<void()>& work) {
  const Gpu::Selection selection(gpu_);
  launcher_.start_profile();
  try {
    work();
    Cancellation never;
    finish(never);
    return launcher_.end_profile();
  } catch (...) {
    launcher_.cancel_profile();
    throw;
  }
}

}  // namespace nearfield::gpu
