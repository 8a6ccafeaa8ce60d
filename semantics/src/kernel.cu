// A warp analyses one verb, and writes its finding in whole words, which suits the host's memory.
#include "backends/gpu/handles.h"
#include "backends/gpu/kernels/warp_team.cuh"
#include "grammar/verb.h"
#include "kernel.h"

namespace nearfield::semantics {
namespace {

using namespace gpu;  // NOLINT(*-using-namespace): the platform's intrinsics.

constexpr unsigned kThreads = 128;

NEARFIELD_KERNEL(kThreads, 4) void analysis_kernel(const NEARFIELD_ARGUMENTS Work work) {
  Desk& desk = shared_at<Desk>(0)[warp_index()];
  for (std::size_t index = global_index() / kWarpSize; index < work.count;
       index += global_size() / kWarpSize) {
    Predicate predicate = work.predicates[index];
    predicate.first_token -= work.first_token;
    analyze_verb<WarpTeam>(work.lexicon, work.tokens, predicate, desk);
    const auto* words = reinterpret_cast<const std::uint64_t*>(&desk.finding);
    for (unsigned word = lane_index(); word < sizeof(Finding) / sizeof(*words); word += kWarpSize) {
      reinterpret_cast<std::uint64_t*>(work.findings + index)[word] = words[word];
    }
  }
}

}  // namespace

void launch_analysis(const Work& work, Location gpu, Stream stream) {
  constexpr unsigned kMostWarps = kThreads / 32;
  const Gpu::Selection selection{Gpu(gpu.ordinal)};
  const platform::Launch launch{"analysis", entry_point<analysis_kernel>(), kThreads,
                                kMostWarps * sizeof(Desk)};
  platform::launch(launch, ceil_div(work.count, kMostWarps), &work, stream);
}

}  // namespace nearfield::semantics
