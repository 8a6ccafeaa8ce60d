// The stand-in for the functions of the driver that the library looks up.
#include <cudaTypedefs.h>

#include <map>
#include <string>
#include <utility>

#include "cuda_stand_in/machine.h"

namespace nearfield::stand_in {
namespace {

CUcontext handle_of(int ordinal) { return reinterpret_cast<CUcontext>(&gpus().at(ordinal)); }

// cuCtxGetCurrent: without a bound context it gives null, and succeeds.
CUresult get_current(CUcontext* context) {
  *context = bound_gpu() == kUnbound ? nullptr : handle_of(bound_gpu());
  return CUDA_SUCCESS;
}

// cuCtxSetCurrent: null unbinds the thread's context.
CUresult set_current(CUcontext context) {
  for (const int ordinal : contexts()) {
    if (handle_of(ordinal) == context) {
      bound_gpu() = ordinal;
      return CUDA_SUCCESS;
    }
  }
  bound_gpu() = kUnbound;
  return context == nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

// CUDA_ERROR_INVALID_CONTEXT "most frequently indicates that there is no context bound".
CUresult get_device(CUdevice* device) {
  if (bound_gpu() == kUnbound) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  *device = bound_gpu();
  return CUDA_SUCCESS;
}

CUresult get_primary_state(CUdevice device, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = gpus().at(device).has_context ? 1 : 0;
  return CUDA_SUCCESS;
}

// cuDevicePrimaryCtxRetain: it activates the context, and does not bind it.
CUresult retain_primary(CUcontext* context, CUdevice device) {
  *context = handle_of(device);
  return create_context(device);
}

CUresult record_event(CUcontext context, CUevent /*event*/) {
  return context != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult get_error_string(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

}  // namespace

void* find_driver_function(const char* name, unsigned version) {
  // The cast checks each function against the type that NVIDIA gives for that version.
#define NEARFIELD_ENTRY(symbol, since, function) \
  {{#symbol, since}, reinterpret_cast<void*>(static_cast<PFN_##symbol##_v##since>(function))}
  const std::map<std::pair<std::string, unsigned>, void*> functions{
      NEARFIELD_ENTRY(cuCtxGetCurrent, 4000, get_current),
      NEARFIELD_ENTRY(cuCtxGetDevice, 2000, get_device),
      NEARFIELD_ENTRY(cuCtxRecordEvent, 12050, record_event),
      NEARFIELD_ENTRY(cuCtxSetCurrent, 4000, set_current),
      NEARFIELD_ENTRY(cuDevicePrimaryCtxGetState, 7000, get_primary_state),
      NEARFIELD_ENTRY(cuDevicePrimaryCtxRetain, 7000, retain_primary),
      NEARFIELD_ENTRY(cuGetErrorString, 6000, get_error_string)};
#undef NEARFIELD_ENTRY
  const auto found = functions.find({name, version});
  return found != functions.end() ? found->second : nullptr;
}

}  // namespace nearfield::stand_in
