// A machine with several NVIDIA GPUs, as the stand-in for the CUDA runtime and driver shows it. It
// keeps track of contexts. Its memory is the heap, and its kernels do nothing.
//
// Comments that cite "Interactions" mean the section "Interactions with the CUDA Driver API" of
// cuda_runtime_api.h. The others name the function whose comment in that header, or in cuda.h,
// they follow.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <deque>
#include <vector>

namespace nearfield::stand_in {

struct Gpu {
  /// Later than any that a build has machine code for, as a GPU newer than the build is.
  int compute_capability = 200;
  int multiprocessors = 40;
  int memory_kilohertz = 5'001'000;  ///< With the next, a T4's 320 GB/s.
  int memory_bus_bits = 256;
  std::size_t total_memory = std::size_t{16} << 30;
  std::size_t free_memory = std::size_t{15} << 30;
  bool is_integrated = false;
  bool has_watchdog = false;
  cudaComputeMode compute_mode = cudaComputeModeDefault;

  CUresult context_error = CUDA_SUCCESS;    ///< What creating a context fails with.
  cudaError_t query_error = cudaSuccess;    ///< What reading its attributes fails with.
  cudaError_t loading_error = cudaSuccess;  ///< What loading a kernel fails with.

  std::atomic<bool> has_context =
      false;  ///< Its primary one, whose handle is this struct's address.
  std::atomic<std::size_t> launches = 0;
};

/// Four GPUs, unless a test changes that before its first call of the library.
[[nodiscard]] std::deque<Gpu>& gpus();

/// The ordinals of the GPUs that have a context.
[[nodiscard]] std::vector<int> contexts();

/// The ordinal of the GPU whose context is bound to this thread; kUnbound if there is none.
[[nodiscard]] int& bound_gpu();
inline constexpr int kUnbound = -1;

/// Creates a GPU's primary context, unless it has one.
[[nodiscard]] CUresult create_context(int ordinal);

/// The driver's function of this name and version, or null.
[[nodiscard]] void* find_driver_function(const char* name, unsigned version);

}  // namespace nearfield::stand_in
