#include "backends/vulkan/api.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "backends/vulkan/backend.h"
#include "base/errors.h"
#include "base/platform/library.h"
#include "base/process.h"

namespace nearfield::vulkan {
namespace {

using Report = std::function<void(std::string_view)>;

Report& validation_report() { return per_process<Report>(); }

/// MoltenVK can also be opened directly, without a loader.
PFN_vkGetInstanceProcAddr open_loader() {
  for (const char* library :
       {"libvulkan.so.1", "libvulkan.1.dylib", "libMoltenVK.dylib", "vulkan-1.dll"}) {
    if (void* entry = platform::load_symbol(library, "vkGetInstanceProcAddr")) {
      return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
    }
  }
  fail(ErrorCode::kDeviceError, "no Vulkan loader is installed");
}

VkInstance create_instance(const Api& global) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "nearfield",
                                      .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  // Without this, the loader hides drivers that have only the portability subset.
  if (lists(
          enumerate<VkExtensionProperties>(global.vkEnumerateInstanceExtensionProperties, nullptr),
          VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                         .enabledValidationFeatureCount = 1,
                                         .pEnabledValidationFeatures = &synchronization};
  if (validation_report()) {
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
    info.pNext = &features;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
  }
  info.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance instance = VK_NULL_HANDLE;
  const VkResult result = global.vkCreateInstance(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    fail(ErrorCode::kDeviceError, "no Vulkan driver is installed");
  }
  check(result, "start");
  return instance;
}

VKAPI_ATTR VkBool32 VKAPI_CALL pass_on(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                       VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                       const VkDebugUtilsMessengerCallbackDataEXT* data,
                                       void* /*context*/) {
  validation_report()(data->pMessage);
  return VK_FALSE;
}

void listen_to_validation(const Api& functions) {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = pass_on};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(functions.vkCreateDebugUtilsMessengerEXT(functions.instance, &info, nullptr, &messenger),
        "listen to its validation layer");
}

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the device is out of memory";
    case VK_ERROR_DEVICE_LOST:
      return "the device is lost";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "a layer is not installed";
    default:
      return concat("error ", static_cast<int>(result));
  }
}

}  // namespace

Api::Api() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
#define NEARFIELD_LOAD(name) name = reinterpret_cast<PFN_##name>(find(instance, #name));
  NEARFIELD_VULKAN_GLOBAL_FUNCTIONS(NEARFIELD_LOAD)
  instance = create_instance(*this);
  NEARFIELD_VULKAN_INSTANCE_FUNCTIONS(NEARFIELD_LOAD)
#undef NEARFIELD_LOAD
  if (vkGetBufferDeviceAddress == nullptr) {
    fail(ErrorCode::kDeviceError, "the Vulkan loader is older than 1.2");
  }
  if (validation_report()) {
    listen_to_validation(*this);
  }
}

const Api& api() {
  static const Api functions;
  static const unsigned started_in = fork_generation();
  if (started_in != fork_generation()) {
    fail(ErrorCode::kDeviceError,
         "the parent process used Vulkan before fork, so a forked child cannot; "
         "start the child with spawn");
  }
  return functions;
}

void check(VkResult result, const char* action) {
  if (result >= 0) {
    return;
  }
  const bool is_full = result == VK_ERROR_OUT_OF_HOST_MEMORY ||
                       result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                       result == VK_ERROR_TOO_MANY_OBJECTS;
  throw DeviceFault(is_full ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceError,
                    "Vulkan could not ", action, ": ", describe(result));
}

bool lists(const std::vector<VkExtensionProperties>& extensions, const char* name) {
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties& extension) {
    return std::string_view(extension.extensionName) == name;
  });
}

void validate(Report report) { validation_report() = std::move(report); }

}  // namespace nearfield::vulkan
