// Finds CUDA devices. This is a .cu file because only nvcc knows which architectures it compiles.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>

#include "backends/gpu/platform/cuda/nvml.h"
#include "backends/gpu/platform/cuda/status.h"
#include "backends/gpu/platform/runtime.h"
#include "base/errors.h"
#include "base/platform/host.h"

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

/// In bytes a second; 0 if the driver does not tell.
double memory_bandwidth(int ordinal) {
  int kilohertz = 0;
  int bus_bits = 0;
  if (cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, ordinal) != cudaSuccess ||
      cudaDeviceGetAttribute(&bus_bits, cudaDevAttrGlobalMemoryBusWidth, ordinal) != cudaSuccess) {
    cudaGetLastError();
    return 0;
  }
  constexpr double kTransfersPerCycle = 2;
  return kTransfersPerCycle * kilohertz * 1e3 * bus_bits / 8;
}

/// The free memory of an integrated GPU, such as a Jetson's or a DGX Spark's, is the host's. CUDA
/// counts the page cache as used there, although the system gives it up on demand.
std::optional<std::size_t> free_unified_memory(std::size_t total) {
  const std::optional<std::size_t> available = nearfield::platform::available_host_memory();
  return available ? std::optional(std::min(*available, total)) : std::nullopt;
}

__global__ void probe() {}

}  // namespace

const char* name() noexcept { return "cuda"; }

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
  const bool has_none = status == cudaErrorNoDevice || (status == cudaSuccess && count == 0);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nearfield never sets the environment.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (has_none && visible != nullptr) {
    cudaGetLastError();
    fail(ErrorCode::kDeviceError, "no GPU is visible with CUDA_VISIBLE_DEVICES=\"", visible, '"');
  }
  check(has_none ? cudaErrorNoDevice : status, "list its devices");
  return count;
}

Capabilities capabilities(int ordinal) {
  return {
      .location = Location::cuda(ordinal),
      .multiprocessors = static_cast<unsigned>(attribute(cudaDevAttrMultiProcessorCount, ordinal)),
      .warp_size = static_cast<unsigned>(attribute(cudaDevAttrWarpSize, ordinal)),
      .shared_memory =
          static_cast<std::size_t>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal)),
      .memory_bandwidth = memory_bandwidth(ordinal),
      .compute_capability = architecture(ordinal),
      .lacks_tensor_cores = !kUsesTensorCores || architecture(ordinal) < 75,
      .has_unified_memory = attribute(cudaDevAttrIntegrated, ordinal) != 0,
      .has_watchdog = attribute(cudaDevAttrKernelExecTimeout, ordinal) != 0};
}

DeviceInfo describe(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "read a device's properties");
  DeviceInfo info{.name = properties.name,
                  .backend = name(),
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
  if (attribute(cudaDevAttrKernelExecTimeout, ordinal) != 0) {
    info.features.emplace_back("watchdog");
  }
  if (properties.integrated != 0) {
    info.features.emplace_back("unified-memory");
    info.free_memory = free_unified_memory(properties.totalGlobalMem);
  } else if (const std::optional<std::size_t> free = free_memory_by_nvml(properties.uuid)) {
    info.free_memory = std::min(*free, properties.totalGlobalMem);
  }
  return info;
}

std::string missing_code(int ordinal) {
  // Neither machine code nor PTX runs on a GPU older than the one that it was compiled for.
  constexpr int kOldest = std::ranges::min({__CUDA_ARCH_LIST__}) / 10;
  const int actual = architecture(ordinal);
  return actual >= kOldest ? std::string()
                           : concat("this build has no code that runs on sm_", actual,
                                    ": its oldest is for sm_", kOldest);
}

void check_device() {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, probe);
  constexpr std::array kLacksCode{cudaErrorNoKernelImageForDevice, cudaErrorInvalidDeviceFunction,
                                  cudaErrorUnsupportedPtxVersion, cudaErrorJitCompilerNotFound,
                                  cudaErrorJitCompilationDisabled};
  if (std::ranges::count(kLacksCode, status) > 0) {
    cudaGetLastError();
    fail(ErrorCode::kDeviceError, "this build has no code that runs on sm_",
         architecture(current_device()), " (", cudaGetErrorString(status),
         "): rebuild with that architecture in CMAKE_CUDA_ARCHITECTURES");
  }
  check(status, "load a kernel");
}

std::size_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "read the free memory");
  const bool is_integrated = attribute(cudaDevAttrIntegrated, current_device()) != 0;
  return is_integrated ? free_unified_memory(total).value_or(free) : free;
}

}  // namespace nearfield::gpu::platform
