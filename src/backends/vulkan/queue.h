#pragma once

#include "backends/vulkan/commands.h"
#include "backends/vulkan/operations.h"
#include "compute/device.h"

namespace nearfield::vulkan {

/// Returns an event that follows all that has been submitted.
[[nodiscard]] compute::EventPtr present_point(const Gpu& gpu);

/// The operations as shaders. A device's queues all submit to one VkQueue, so streams are ignored.
class VulkanQueue final : public compute::Queue {
 public:
  VulkanQueue(Gpu& gpu, const Tuning& tuning, compute::Allocator& allocator)
      : allocator_(allocator), commands_(gpu, tuning) {}

  void use_stream(std::optional<Stream> stream) override;
  [[nodiscard]] Stream stream() const noexcept override { return {}; }
  [[nodiscard]] compute::EventPtr record() override { return present_point(commands_.gpu()); }
  void finish(Cancellation& cancellation) override { commands_.finish(cancellation); }

  void copy(const compute::Buffer& to, const compute::Buffer& from) override;
  void fill(const compute::Buffer& buffer, std::uint8_t byte) override;

  using Context = compute::Context;
  void encode(const compute::EncodeArgs& args, Context context) override { run(args, context); }
  void quantize(const compute::QuantizeArgs& args, Context context) override { run(args, context); }
  void decode(const compute::DecodeArgs& args, Context context) override { run(args, context); }
  void scan(const compute::ScanArgs& args, Context context) override { run(args, context); }
  void score(const compute::ScoreArgs& args, Context context) override { run(args, context); }
  void select(const compute::SelectArgs& args, Context context) override { run(args, context); }
  void mask(const compute::MaskArgs& args, Context context) override { run(args, context); }
  void list(const compute::ListArgs& args, Context context) override { run(args, context); }
  void walk(const compute::WalkArgs& args, Context context) override { run(args, context); }
  void probe(const compute::ProbeArgs& args, Context context) override { run(args, context); }
  void link(const compute::LinkArgs& args, Context context) override { run(args, context); }
  void spread(const compute::SpreadArgs& args, Context context) override { run(args, context); }
  void splice(const compute::SpliceArgs& args, Context context) override { run(args, context); }
  void read(const compute::RowTable& table, const ScanConfig& /*config*/,
            Context context) override {
    run(table, context);
  }

  [[nodiscard]] std::vector<KernelReport> profile(const std::function<void()>& work) override;

 private:
  template <class Args>
  void run(const Args& args, Context context) {
    const compute::Workspace::Scope scope(context.workspace);
    commands_.submit([&] { vulkan::record(commands_, context.workspace, args); });
  }

  void copy_on_device(const compute::Buffer& to, const compute::Buffer& from);

  compute::Allocator& allocator_;
  Commands commands_;
};

}  // namespace nearfield::vulkan
