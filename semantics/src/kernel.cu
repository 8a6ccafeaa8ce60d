// A team of lanes within a warp analyses each verb. A block writes its findings together, in
// coalesced 64-bit words, which suits host memory.
#include "backends/gpu/handles.h"
#include "backends/gpu/platform/intrinsics.cuh"
#include "grammar/verb.h"
#include "kernel.h"

namespace nearfield::semantics {
namespace {

using namespace gpu;  // NOLINT(*-using-namespace): the platform's intrinsics.

constexpr unsigned kThreads = 64;

/// All the teams of a warp must call `max` and `sync` together.
template <unsigned kLanes>
struct Team {
  NEARFIELD_DEVICE static std::uint32_t lane() { return thread_index() % kLanes; }
  NEARFIELD_DEVICE static constexpr std::uint32_t size() { return kLanes; }
  NEARFIELD_DEVICE static std::uint32_t max(std::uint32_t value) {
    for (unsigned distance = kLanes / 2; distance > 0; distance /= 2) {
      value = greater(value, shuffle_xor(value, distance));
    }
    return value;
  }
  NEARFIELD_DEVICE static void sync() { sync_warp(); }
};

template <unsigned kLanes>
NEARFIELD_KERNEL(kThreads, 16)
void analysis_kernel(const NEARFIELD_ARGUMENTS Work work) {
  constexpr unsigned kTeams = kThreads / kLanes;
  constexpr unsigned kWords = sizeof(Finding) / sizeof(std::uint64_t);
  Desk* desks = shared_at<Desk>(0);
  const std::uint32_t first = block_index() * kTeams;
  const std::uint32_t count = lesser(kTeams, work.count - first);
  // A team without a verb repeats the last one, and so keeps in step with its warp.
  const unsigned team = thread_index() / kLanes;
  Predicate predicate = work.predicates[first + lesser(team, count - 1)];
  predicate.first_token -= work.first_token;
  analyze_verb<Team<kLanes>>(work.lexicon, work.tokens, predicate, desks[team]);
  sync_block();
  for (unsigned word = thread_index(); word < count * kWords; word += kThreads) {
    reinterpret_cast<std::uint64_t*>(work.findings + first)[word] =
        reinterpret_cast<const std::uint64_t*>(&desks[word / kWords].finding)[word % kWords];
  }
}

template <unsigned kLanes>
void launch(const Work& work, Stream stream) {
  constexpr unsigned kTeams = kThreads / kLanes;
  platform::launch(
      {"analysis", entry_point<analysis_kernel<kLanes>>(), kThreads, kTeams * sizeof(Desk)},
      ceil_div(work.count, kTeams), &work, stream);
}

}  // namespace

void launch_analysis(const Work& work, Location gpu, Stream stream) {
  const Gpu::Selection selection{Gpu(gpu.ordinal)};
  // More lanes finish a verb sooner. Fewer waste less in the parts that only one of them runs.
  constexpr std::uint32_t kVerbsThatFillAGpu = 10'000;
  if (work.count < kVerbsThatFillAGpu) {
    launch<8>(work, stream);
  } else {
    launch<4>(work, stream);
  }
}

}  // namespace nearfield::semantics
