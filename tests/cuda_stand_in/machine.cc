#include "cuda_stand_in/machine.h"

namespace nearfield::stand_in {

std::deque<Gpu>& gpus() {
  static auto* const all = new std::deque<Gpu>(4);
  return *all;
}

std::vector<int> contexts() {
  std::vector<int> ordinals;
  for (int ordinal = 0; ordinal < static_cast<int>(gpus().size()); ++ordinal) {
    if (gpus()[ordinal].has_context) {
      ordinals.push_back(ordinal);
    }
  }
  return ordinals;
}

int& bound_gpu() {
  thread_local int ordinal = kUnbound;
  return ordinal;
}

// cuDevicePrimaryCtxRetain: it is the first retaining that fails on a GPU that refuses.
CUresult create_context(int ordinal) {
  Gpu& gpu = gpus().at(ordinal);
  if (!gpu.has_context && gpu.context_error != CUDA_SUCCESS) {
    return gpu.context_error;
  }
  gpu.has_context = true;
  return CUDA_SUCCESS;
}

}  // namespace nearfield::stand_in
