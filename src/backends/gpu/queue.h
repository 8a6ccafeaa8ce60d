#pragma once

#include "backends/gpu/launcher.h"
#include "compute/device.h"

namespace nearfield::gpu {

/// A stream, and the operations as kernels on it.
class GpuQueue final : public compute::Queue {
 public:
  GpuQueue(Gpu gpu, const platform::Capabilities& capabilities, const Tuning& tuning,
           compute::Allocator& allocator);
  GpuQueue(const GpuQueue&) = delete;
  GpuQueue& operator=(const GpuQueue&) = delete;
  ~GpuQueue() override;

  void use_stream(std::optional<Stream> stream) override;
  [[nodiscard]] Stream stream() const noexcept override { return launcher_.stream(); }
  [[nodiscard]] std::size_t overhead() const noexcept override { return launcher_.overhead(); }
  [[nodiscard]] compute::EventPtr record() override;
  void finish(Cancellation& cancellation) override;

  void copy(const compute::Buffer& to, const compute::Buffer& from) override;
  void fill(const compute::Buffer& buffer, std::uint8_t byte) override;
  void encode(const compute::EncodeArgs& args, compute::Context context) override;
  void quantize(const compute::QuantizeArgs& args, compute::Context context) override;
  void sketch(const compute::SketchArgs& args, compute::Context context) override;
  void decode(const compute::DecodeArgs& args, compute::Context context) override;
  void scan(const compute::ScanArgs& args, compute::Context context) override;
  void score(const compute::ScoreArgs& args, compute::Context context) override;
  void maxsim(const compute::MaxSimArgs& args, compute::Context context) override;
  void select(const compute::SelectArgs& args, compute::Context context) override;
  void mask(const compute::MaskArgs& args, compute::Context context) override;
  void list(const compute::ListArgs& args, compute::Context context) override;
  void walk(const compute::WalkArgs& args, compute::Context context) override;
  void probe(const compute::ProbeArgs& args, compute::Context context) override;
  void link(const compute::LinkArgs& args, compute::Context context) override;
  void spread(const compute::SpreadArgs& args, compute::Context context) override;
  void splice(const compute::SpliceArgs& args, compute::Context context) override;
  void read(const compute::RowTable& table, const ScanConfig& config,
            compute::Context context) override;

  [[nodiscard]] std::vector<KernelReport> profile(const std::function<void()>& work) override;

 private:
  Gpu gpu_;
  Launcher launcher_;
  Stream own_stream_;
};

}  // namespace nearfield::gpu
