#include "runner.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/process.h"
#include "base/stopwatch.h"
#include "compute/quantizing.h"
#include "grammar/verb.h"
#include "kernel.h"
#include "runtime/health.h"
#include "runtime/pipeline.h"
#include "runtime/router.h"
#include "runtime/statistics.h"

namespace nearfield::semantics {
namespace {

constexpr std::size_t kVerbsPerTask = 64;
constexpr std::size_t kVerbsPerStep = std::size_t{1} << 16;

void work_on_host(const Work& work, Cancellation& cancellation) {
  const auto analyze = [&](std::size_t task, std::size_t /*worker*/) {
    Desk desk;
    for (std::size_t index = task * kVerbsPerTask;
         index < std::min<std::size_t>((task + 1) * kVerbsPerTask, work.count); ++index) {
      Predicate predicate = work.predicates[index];
      predicate.first_token -= work.first_token;
      analyze_verb<compute::SingleThread>(work.lexicon, work.tokens, predicate, desk);
      work.findings[index] = desk.finding;
    }
  };
  if (work.count <= kVerbsPerTask) {
    analyze(0, 0);
  } else {
    parallel_for(ceil_div<std::size_t>(work.count, kVerbsPerTask), thread_count(), cancellation,
                 std::cref(analyze));
  }
}

/// Runs the work on the host if the device's memory is the host's, as a test's mock GPU's is.
void enqueue(runtime::Call& call, const Work& work) {
  [[maybe_unused]] const Stream stream = call.queue().stream();
#if defined(NEARFIELD_SEMANTICS_KERNEL)
  if (call.on_gpu()) {
    launch_analysis(work, call.device().location(), stream);
    return;
  }
#endif
  work_on_host(work, call.cancellation());
}

runtime::DeviceChoice choose_device(const std::string& name) {
  runtime::DeviceChoice choice = runtime::choose_devices(name);
  if (choice.devices.size() > 1) {
    refuse("device is \"", name, "\", but an analyzer takes one device");
  }
  if (choice.devices.front()->location().kind != Location::Kind::kVulkan) {
    return choice;
  }
  // Under "auto", NEARFIELD_DEVICE may name Vulkan for searches. Use the CPU then.
  if (name != "auto") {
    refuse("device is \"", name,
           R"(", but semantics has no kernel for Vulkan; use "auto" or "cpu")");
  }
  return runtime::choose_devices("cpu");
}

}  // namespace

Runner::Runner(Model model, const std::string& device)
    : model_(std::move(model)),
      on_host_(copy_to(runtime::cpu_device())),
      choice_(choose_device(device)) {
  if (!choice_.is_auto_gpu && !choice_.devices.front()->is_cpu()) {
    static_cast<void>(resident());
  }
}

Runner::Resident Runner::copy_to(compute::Device& device) const {
  Cancellation never;
  Resident made;
  runtime::Call call(device, std::nullopt, never);
  made.lexicon = model_.lexicon([&](std::span<const std::byte> bytes) -> const void* {
    const compute::Buffer& table = made.tables.emplace_back(
        device.allocator().allocate(bytes.size(), compute::Purpose::kRows));
    call.queue().copy(table, compute::Buffer::borrow(bytes.data(), bytes.size(), true));
    return table.address();
  });
  call.finish();
  return made;
}

std::shared_ptr<const Runner::Resident> Runner::resident() const {
  if (const std::scoped_lock lock(fork_safe_mutex(this)); resident_) {
    return resident_;
  }
  auto made = std::make_shared<const Resident>(copy_to(*choice_.devices.front()));
  std::shared_ptr<const Resident> other = made;
  const std::scoped_lock lock(fork_safe_mutex(this));
  resident_.swap(other);  // Another thread's copy, if any, is freed after unlocking.
  return made;
}

void Runner::run_on_gpu(const detail::Batch& batch, Finding* findings,
                        Cancellation& cancellation) const {
  const std::shared_ptr<const Resident> tables = resident();
  runtime::Call call(*choice_.devices.front(), std::nullopt, cancellation);
  runtime::Pipeline pipeline(call, true);
  pipeline.run(batch.predicates.size(), kVerbsPerStep,
               [&](runtime::Call& lane, std::size_t first, std::size_t count) {
                 const std::span predicates = std::span(batch.predicates).subspan(first, count);
                 const std::uint32_t first_token = predicates.front().first_token;
                 const std::span tokens =
                     std::span(batch.tokens)
                         .subspan(first_token, predicates.back().first_token +
                                                   predicates.back().words - first_token);
                 const compute::Buffer their_tokens = lane.upload(tokens);
                 const compute::Buffer their_predicates = lane.upload(predicates);
                 const compute::Buffer out =
                     lane.output(findings + first, count * sizeof(Finding), Location{});
                 lane.keep(tables);
                 enqueue(lane, {tables->lexicon, their_tokens.address<Token>(), first_token,
                                their_predicates.address<Predicate>(),
                                static_cast<std::uint32_t>(count), out.address<Finding>()});
               });
  pipeline.finish();
  call.finish();
}

bool Runner::try_gpu(const detail::Batch& batch, Finding* findings,
                     Cancellation& cancellation) const {
  compute::Device& gpu = *choice_.devices.front();
  try {
    run_on_gpu(batch, findings, cancellation);
    runtime::Health(gpu).succeeded();
    return true;
  } catch (const DeviceFault& fault) {
    runtime::Health(gpu).failed(fault);
    ++runtime::routing_counts(gpu).fallbacks;
    std::shared_ptr<const Resident> spoiled;
    const std::scoped_lock lock(fork_safe_mutex(this));
    resident_.swap(spoiled);
    return false;
  }
}

const compute::Device& Runner::run(const detail::Batch& batch, Finding* findings,
                                   Cancellation& cancellation) const {
  compute::Device& device = *choice_.devices.front();
  const auto run_on_cpu = [&]() -> const compute::Device& {
    work_on_host({on_host_.lexicon, batch.tokens.data(), 0, batch.predicates.data(),
                  static_cast<std::uint32_t>(batch.predicates.size()), findings},
                 cancellation);
    return runtime::cpu_device();
  };
  if (device.is_cpu() || (choice_.is_auto_gpu && !runtime::Health(device).is_in_use())) {
    return run_on_cpu();
  }
  if (!choice_.is_auto_gpu) {
    run_on_gpu(batch, findings, cancellation);
    return device;
  }
  // A verb is about as much work as this many terms of a scan. The leading 0 keeps the call's kind
  // distinct from every scan's.
  constexpr double kTermsPerVerb = 2e4;
  const auto verbs = static_cast<double>(batch.predicates.size());
  const runtime::Route route(
      device, runtime::kind_of({0, verbs}), verbs * kTermsPerVerb, [&](const compute::Device& one) {
        const double threads =
            std::clamp(verbs / kVerbsPerTask, 1.0, static_cast<double>(thread_count()));
        return one.is_cpu() ? verbs * 4e-6 / threads : 100e-6 + verbs * 30e-9;
      });
  const Stopwatch watch;
  if (route.is_to_gpu() && !try_gpu(batch, findings, cancellation)) {
    return run_on_cpu();
  }
  const compute::Device& used = route.is_to_gpu() ? device : run_on_cpu();
  route.took(watch.seconds());
  return used;
}

}  // namespace nearfield::semantics
