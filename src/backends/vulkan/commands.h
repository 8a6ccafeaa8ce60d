#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/gpu.h"
#include "base/portable.h"
#include "compute/workspace.h"

namespace nearfield::vulkan {

/// Records one queue's work, one operation per command buffer. Each command is followed by a
/// barrier, so it sees all that came before it, on any queue. For one thread at a time.
class Commands {
 public:
  Commands(Gpu& gpu, const Tuning& tuning);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands();

  [[nodiscard]] Gpu& gpu() const noexcept { return gpu_; }
  [[nodiscard]] const Tuning& tuning() const noexcept { return tuning_; }

  /// The size of a *team*: the threads that read a row together.
  [[nodiscard]] std::uint32_t team() const noexcept {
    return gpu_.adapter().least_subgroup_size >= 8 ? 8 : 4;
  }
  [[nodiscard]] bool has_unified_memory() const noexcept {
    return gpu_.adapter().has_unified_memory() && tuning_.uses_unified_memory;
  }
  /// Whether few and large workgroups suit the device, and few variants of a shader.
  [[nodiscard]] bool is_shaped_for_software() const noexcept {
    return gpu_.adapter().is_software() && !tuning_.acts_as_hardware;
  }
  /// How many loop iterations (*turns*) a thread may run. lavapipe has a limit: see
  /// shaders/prelude.glsl.
  [[nodiscard]] std::size_t most_turns() const noexcept {
    return gpu_.adapter().is_software() ? 50'000 : std::size_t{1} << 36;
  }

  /// Submits the commands that `record` records, without waiting for them.
  template <class Record>
  void submit(Record record) {
    try {
      record();
      flush();
    } catch (...) {
      abandon();
      throw;
    }
  }

  /// Blocks until all that any queue has submitted is done.
  void finish(Cancellation& cancellation);

  /// Scratch for `count` elements, kept alive until the current commands are submitted.
  template <class T>
  [[nodiscard]] compute::Buffer scratch(compute::Workspace& workspace, std::size_t count) {
    return held_.emplace_back(workspace.take<T>(count));
  }

  /// Neither buffer may be ordinary host memory.
  void copy(const compute::Buffer& to, const compute::Buffer& from);
  void fill(const compute::Buffer& buffer, std::uint8_t byte);

  /// Runs a shader in `groups` workgroups, which may be 0. `group_bytes` is about what each reads;
  /// long work is split into several submissions.
  template <class Arguments>
  void run(const Shader& shader, const Specialization& specialization, std::size_t groups,
           const Arguments& arguments, std::size_t group_bytes = 0) {
    static_assert(sizeof(Arguments) <= Pipelines::kArgumentBytes);
    const std::size_t part = groups_per_submission(group_bytes);
    for (std::size_t first = 0; first < groups; first += part) {
      if (first > 0 && current_ != VK_NULL_HANDLE) {
        submit_current();
      }
      dispatch(shader, specialization, first, std::min(part, groups - first),
               std::as_bytes(std::span(&arguments, 1)));
    }
  }

  /// Runs a shader in enough workgroups for `threads` threads.
  template <class Arguments>
  void run_threads(const Shader& shader, const Specialization& specialization, std::size_t threads,
                   const Arguments& arguments) {
    run(shader, specialization, ceil_div<std::size_t>(threads, specialization.threads), arguments);
  }

  /// Between these two, each shader is run by itself and timed.
  void start_profile();
  std::vector<KernelReport> end_profile() noexcept;

 private:
  struct Submitted {
    VkCommandBuffer buffer;
    Tick tick;
  };

  /// Returns the command buffer that is being recorded, starting one if there is none.
  [[nodiscard]] VkCommandBuffer current();
  [[nodiscard]] Span span_of(const compute::Buffer& buffer) const;
  void barrier();
  void write_arguments(std::span<const std::byte> arguments);
  void copy_span(Span to, Span from, std::size_t size);
  [[nodiscard]] std::size_t groups_per_submission(std::size_t group_bytes) const noexcept;
  void dispatch(const Shader& shader, Specialization specialization, std::size_t first,
                std::size_t groups, std::span<const std::byte> arguments);
  void report_time(const Shader& shader, const Specialization& specialization);
  Tick submit_current();
  void flush();
  void abandon() noexcept;

  Gpu& gpu_;
  Tuning tuning_;
  compute::Buffer complaint_;
  Owned<VkCommandPool, &Api::vkDestroyCommandPool> pool_;
  std::deque<Submitted> submitted_;  ///< Oldest first.
  VkCommandBuffer current_ = VK_NULL_HANDLE;
  std::vector<compute::Buffer> held_;

  std::optional<Owned<VkQueryPool, &Api::vkDestroyQueryPool>> timestamps_;
  std::vector<KernelReport> reports_;
};

}  // namespace nearfield::vulkan
