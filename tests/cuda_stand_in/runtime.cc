// The stand-in for the functions of the CUDA runtime that the library calls.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <new>

#include "cuda_stand_in/machine.h"

namespace nearfield::stand_in {
namespace {

constexpr std::align_val_t kAlignment{256};

/// A stream or an event.
struct Handle {
  int gpu = bound_gpu();
};

/// Every call that needs a context starts here. Interactions: on a thread that has none, such a
/// call creates and binds the primary context of a default GPU.
cudaError_t use_context() { return bound_gpu() != kUnbound ? cudaSuccess : cudaSetDevice(0); }

/// cudaSetDevice: streams and events belong to the GPU that was current when they were made.
cudaError_t use_handle(const void* handle) {
  const cudaError_t status = use_context();
  if (handle != nullptr) {
    EXPECT_EQ(static_cast<const Handle*>(handle)->gpu, bound_gpu()) << "the wrong GPU is current";
  }
  return status;
}

template <class Native>
cudaError_t create_handle(Native* native) {
  const cudaError_t status = use_context();
  *native = status == cudaSuccess ? reinterpret_cast<Native>(new Handle) : nullptr;
  return status;
}

cudaError_t destroy_handle(void* handle) {
  const cudaError_t status = use_handle(handle);
  delete static_cast<Handle*>(handle);
  return status;
}

cudaError_t allocate_zeros(void** address, std::size_t size) {
  const cudaError_t status = use_context();
  if (status == cudaSuccess) {
    *address = std::memset(::operator new(size, kAlignment), 0, size);
  }
  return status;
}

cudaError_t deallocate(void* address) {
  ::operator delete(address, kAlignment);
  return use_context();
}

}  // namespace
}  // namespace nearfield::stand_in

using namespace nearfield::stand_in;  // NOLINT(*-using-namespace): C functions have no namespace.

// NOLINTBEGIN(readability-*, bugprone-reserved-identifier): NVIDIA's names.
extern "C" {

// These need no context.

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorDevicesUnavailable ? "busy or unavailable" : "another error";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
  *function = find_driver_function(name, version);
  *found = *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(gpus().size());
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  const Gpu& gpu = gpus().at(ordinal);
  const std::map<cudaDeviceAttr, int> values{
      {cudaDevAttrComputeCapabilityMajor, gpu.compute_capability / 10},
      {cudaDevAttrComputeCapabilityMinor, gpu.compute_capability % 10},
      {cudaDevAttrComputeMode, gpu.compute_mode},
      {cudaDevAttrGlobalMemoryBusWidth, gpu.memory_bus_bits},
      {cudaDevAttrIntegrated, gpu.is_integrated},
      {cudaDevAttrKernelExecTimeout, gpu.has_watchdog},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, 64 << 10},
      {cudaDevAttrMaxThreadsPerMultiProcessor, 1024},
      {cudaDevAttrMemoryClockRate, gpu.memory_kilohertz},
      {cudaDevAttrMultiProcessorCount, gpu.multiprocessors},
      {cudaDevAttrWarpSize, 32}};
  *value = values.at(attribute);
  return gpu.query_error;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  const Gpu& gpu = gpus().at(ordinal);
  *properties = {};
  std::snprintf(properties->name, sizeof(properties->name), "Stand-in %d", ordinal);
  properties->uuid.bytes[0] = static_cast<char>(0xA0 + ordinal);
  properties->totalGlobalMem = gpu.total_memory;
  properties->multiProcessorCount = gpu.multiprocessors;
  properties->integrated = gpu.is_integrated;
  return gpu.query_error;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int ordinal) {
  std::snprintf(text, size, "FFFF:%02X:00.0", ordinal);
  return cudaSuccess;
}

// cudaSetDevice: it creates the primary context at once, binds it by cuCtxSetCurrent, and fails on
// a GPU that is prohibited or held by another process. Tests call it as PyTorch would.
cudaError_t cudaSetDevice(int ordinal) {
  if (const CUresult result = create_context(ordinal); result != CUDA_SUCCESS) {
    return result == CUDA_ERROR_OUT_OF_MEMORY ? cudaErrorMemoryAllocation
                                              : cudaErrorDevicesUnavailable;
  }
  bound_gpu() = ordinal;
  return cudaSuccess;
}

// Interactions: these act on the context that is bound to the thread, whoever bound it.

// cudaMemGetInfo: "free according to the OS", which leaves out an integrated GPU's page cache.
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const cudaError_t status = use_context();
  if (status == cudaSuccess) {
    *free = gpus()[bound_gpu()].free_memory;
    *total = gpus()[bound_gpu()].total_memory;
  }
  return status;
}

cudaError_t cudaMalloc(void** address, std::size_t size) { return allocate_zeros(address, size); }
cudaError_t cudaHostAlloc(void** address, std::size_t size, unsigned) {
  return allocate_zeros(address, size);
}
cudaError_t cudaFree(void* address) { return deallocate(address); }
cudaError_t cudaFreeHost(void* address) { return deallocate(address); }
cudaError_t cudaHostRegister(void*, std::size_t, unsigned) { return use_context(); }
cudaError_t cudaHostUnregister(void*) { return use_context(); }
cudaError_t cudaDeviceSynchronize() { return use_context(); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return create_handle(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy_handle(stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return use_handle(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t, unsigned) {
  return use_handle(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return create_handle(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy_handle(event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return use_handle(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) { return use_handle(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t) {
  *milliseconds = 1;
  return use_handle(start);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind,
                            cudaStream_t stream) {
  std::memcpy(to, from, size);
  return use_handle(stream);
}

cudaError_t cudaMemsetAsync(void* address, int byte, std::size_t size, cudaStream_t stream) {
  std::memset(address, byte, size);
  return use_handle(stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  const cudaError_t status = use_context();
  return status == cudaSuccess ? gpus()[bound_gpu()].loading_error : status;
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return use_context(); }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int,
                                                          std::size_t shared_memory) {
  *blocks = shared_memory <= 64 << 10 ? 1 : 0;
  return use_context();
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*, void**) {
  const cudaError_t status = use_handle(config->stream);
  if (status == cudaSuccess) {
    ++gpus()[bound_gpu()].launches;
  }
  return status;
}

// The code that nvcc generates calls these, to register its kernels and for <<<>>>, which the
// library does not use. They are declared in crt/host_runtime.h and crt/device_functions.h.

void** __cudaRegisterFatBinary() { return nullptr; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
char __cudaInitModule() { return 0; }
cudaError_t __cudaGetKernel() { return cudaErrorNotSupported; }
cudaError_t __cudaLaunchKernel() { return cudaErrorNotSupported; }
cudaError_t __cudaPopCallConfiguration() { return cudaErrorNotSupported; }
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, std::size_t, cudaStream_t) {
  return cudaErrorNotSupported;
}
}
// NOLINTEND(readability-*, bugprone-reserved-identifier)
