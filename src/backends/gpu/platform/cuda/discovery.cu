// Finds CUDA devices. This is a .cu file because only nvcc knows which architectures it compiles.
#include <algorithm>
#include <array>
#include <string>

#include "backends/gpu/platform/cuda/status.h"
#include "backends/gpu/platform/runtime.h"
#include "base/errors.h"

namespace nearfield::gpu::platform {
namespace {

#if defined(NEARFIELD_WITHOUT_TENSOR_CORES)
constexpr bool kUsesTensorCores = false;
#else
constexpr bool kUsesTensorCores = true;
#endif

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "read a device attribute");
  return value;
}

/// 90 for compute capability 9.0.
int architecture(int ordinal) {
  return 10 * attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
         attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
}

std::string version_text(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

int driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

__global__ void probe() {}

}  // namespace

int count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    cudaGetLastError();
    if (driver_version() == 0) {
      fail(ErrorCode::kDeviceError, "no NVIDIA driver is installed");
    }
    fail(ErrorCode::kDeviceError, "the NVIDIA driver supports CUDA ",
         version_text(driver_version()), ", but this build needs ", version_text(CUDART_VERSION));
  }
  check(status == cudaSuccess && count == 0 ? cudaErrorNoDevice : status, "list its devices");
  return count;
}

Capabilities capabilities(int ordinal) {
  return {
      .location = Location::cuda(ordinal),
      .multiprocessors = static_cast<unsigned>(attribute(cudaDevAttrMultiProcessorCount, ordinal)),
      .warp_size = static_cast<unsigned>(attribute(cudaDevAttrWarpSize, ordinal)),
      .shared_memory =
          static_cast<std::size_t>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal)),
      .is_hopper = architecture(ordinal) == 90,
      .lacks_tensor_cores = !kUsesTensorCores || architecture(ordinal) < 75};
}

DeviceInfo describe(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "read a device's properties");
  DeviceInfo info{.name = properties.name,
                  .backend = "cuda",
                  .total_memory = properties.totalGlobalMem,
                  .driver = "CUDA " + version_text(driver_version()),
                  .architecture = concat("sm_", architecture(ordinal)),
                  .compute_units = properties.multiProcessorCount,
                  .max_threads = properties.maxThreadsPerBlock,
                  .shared_memory = properties.sharedMemPerBlockOptin,
                  .features = {"f16", "tensor-cores"}};
  std::array<char, 32> pci_id{};
  if (cudaDeviceGetPCIBusId(pci_id.data(), pci_id.size(), ordinal) == cudaSuccess) {
    info.pci_id = pci_id.data();
  }
  cudaGetLastError();
  if (architecture(ordinal) >= 80) {
    info.features.emplace_back("tf32");
  }
  if (architecture(ordinal) == 90) {
    info.features.emplace_back("wgmma");
  }
  return info;
}

std::string missing_code(int ordinal) {
  // Machine code serves the later GPUs of its generation. Only for the others must the driver be
  // asked, which starts a context.
  const int actual = architecture(ordinal);
  constexpr std::array kCompiled{__CUDA_ARCH_LIST__};
  if (std::ranges::any_of(kCompiled, [&](int compiled) {
        return compiled / 100 == actual / 10 && compiled / 10 <= actual;
      })) {
    return {};
  }
  const int previous = current_device();
  set_device(ordinal);
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, probe);
  cudaGetLastError();
  set_device(previous);
  return status == cudaSuccess ? std::string()
                               : concat("this build has no code that runs on sm_", actual, " (",
                                        cudaGetErrorString(status), ")");
}

}  // namespace nearfield::gpu::platform
