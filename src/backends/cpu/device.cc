#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "backends/cpu/backend.h"
#include "backends/cpu/host_info.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/table.h"
#include "backends/cpu/tasks.h"
#include "base/errors.h"
#include "base/platform/memory.h"

namespace nearfield::cpu {
namespace {

using compute::Allocation;
using compute::Buffer;
using compute::Context;

constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Calls `body(bytes)` on parts of `size` bytes, in parallel: fresh pages are mapped faster when
/// several threads touch them.
template <class Body>
void for_bytes(std::size_t size, const Body& body) {
  Cancellation never;
  Tasks(Split{.count = size, .step = kHugePage}, Split{})
      .run(never, [&](Range bytes, Range /*items*/, std::size_t /*worker*/) { body(bytes); });
}

class CpuQueue final : public compute::Queue {
 public:
  void use_stream(std::optional<Stream> /*stream*/) override {}
  [[nodiscard]] Stream stream() const noexcept override { return {}; }
  [[nodiscard]] compute::EventPtr record() override { return nullptr; }
  void finish(Cancellation& /*cancellation*/) override {}

  void copy(const Buffer& to, const Buffer& from) override {
    for_bytes(from.size(), [&](Range bytes) {
      std::memcpy(to.address() + bytes.first, from.address() + bytes.first, bytes.size());
    });
  }
  void fill(const Buffer& buffer, std::uint8_t byte) override {
    for_bytes(buffer.size(), [&](Range bytes) {
      std::memset(buffer.address() + bytes.first, byte, bytes.size());
    });
  }

  void encode(const compute::EncodeArgs& args, Context context) override {
    cpu::encode(args, context);
  }
  void quantize(const compute::QuantizeArgs& args, Context context) override {
    cpu::quantize(args, context);
  }
  void sketch(const compute::SketchArgs& args, Context context) override {
    cpu::sketch(args, context);
  }
  void decode(const compute::DecodeArgs& args, Context context) override {
    cpu::decode(args, context);
  }
  void scan(const compute::ScanArgs& args, Context context) override { cpu::scan(args, context); }
  void score(const compute::ScoreArgs& args, Context context) override {
    cpu::score(args, context);
  }
  void maxsim(const compute::MaxSimArgs& args, Context context) override {
    cpu::maxsim(args, context);
  }
  void select(const compute::SelectArgs& args, Context context) override {
    cpu::select(args, context);
  }
  void mask(const compute::MaskArgs& args, Context context) override { cpu::mask(args, context); }
  void list(const compute::ListArgs& args, Context context) override { cpu::list(args, context); }
  void walk(const compute::WalkArgs& args, Context context) override { cpu::walk(args, context); }
  void probe(const compute::ProbeArgs& args, Context context) override {
    cpu::probe(args, context);
  }
  void link(const compute::LinkArgs& args, Context context) override { cpu::link(args, context); }
  void mend(const compute::MendArgs& args, Context context) override { cpu::mend(args, context); }
  void spread(const compute::SpreadArgs& args, Context context) override {
    cpu::spread(args, context);
  }
  void splice(const compute::SpliceArgs& args, Context context) override {
    cpu::splice(args, context);
  }
  void read(const compute::RowTable& table, const ScanConfig& /*config*/,
            Context context) override {
    cpu::read(table, context);
  }

  [[nodiscard]] std::vector<KernelReport> profile(const std::function<void()>& work) override {
    work();
    return {};
  }
};

class CpuDevice final : public compute::Device {
 public:
  CpuDevice() : Device("cpu", Location{}) {}

  [[nodiscard]] DeviceInfo info() const override { return host_info(); }
  [[nodiscard]] bool reads_sketches() const noexcept override { return true; }
  [[nodiscard]] bool has_maxsim() const noexcept override { return true; }
  [[nodiscard]] std::unique_ptr<compute::Queue> make_queue() override {
    return std::make_unique<CpuQueue>();
  }
  [[nodiscard]] std::shared_ptr<const compute::RowTable> make_table(
      compute::RowFormat format, std::vector<compute::Block> blocks,
      compute::Queue& /*queue*/) override {
    return std::make_shared<CpuTable>(format, std::move(blocks));
  }
  /// The speeds are those of a core with AVX2. About eight such cores saturate the memory.
  [[nodiscard]] compute::Speeds speeds() const override {
    const auto threads = static_cast<double>(thread_count());
    return {.read_bytes = 15e9 * std::min(threads, 8.0),
            .product_terms = 33e9 * threads,
            .walk_bytes = 12e9,
            .walks = threads,
            .product_skips_masked_rows = true};
  }
  [[nodiscard]] std::vector<ScanConfig> scan_configs() const override { return {ScanConfig{}}; }
  void synchronize() noexcept override {}

 private:
  [[nodiscard]] Allocation acquire(std::size_t size, compute::MemoryKind memory_kind) override {
    const bool is_large = size >= kHugePage;
    void* memory = platform::allocate_aligned(size, is_large ? kHugePage : kCacheLine);
    if (memory == nullptr) {
      fail(ErrorCode::kOutOfMemory, "cannot allocate ", size, " bytes of host memory");
    }
    if (is_large) {
      platform::advise_huge_pages(memory, size);
    }
    return {.handle = memory,
            .host = static_cast<std::byte*>(memory),
            .size = size,
            .memory_kind = memory_kind};
  }

  void release(const Allocation& allocation) noexcept override {
    platform::free_aligned(allocation.handle);
  }
  [[nodiscard]] bool is_asynchronous() const noexcept override { return false; }
  [[nodiscard]] compute::EventPtr fence() override { return nullptr; }
};

}  // namespace

std::unique_ptr<compute::Device> make_device() { return std::make_unique<CpuDevice>(); }

}  // namespace nearfield::cpu
