# The back end needs Vulkan's headers and a shader compiler. It links nothing: the loader is opened
# at run time.
find_path(NEARFIELD_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_program(NEARFIELD_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)

set(nearfield_has_vulkan OFF)
if(NEARFIELD_VULKAN_INCLUDE_DIR AND NEARFIELD_GLSLC)
  # Earlier headers lack this extension, which is needed to list MoltenVK's devices.
  file(STRINGS ${NEARFIELD_VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h nearfield_vulkan_is_recent
    REGEX "VK_KHR_portability_enumeration" LIMIT_COUNT 1)
  if(nearfield_vulkan_is_recent)
    set(nearfield_has_vulkan ON)
  endif()
endif()
