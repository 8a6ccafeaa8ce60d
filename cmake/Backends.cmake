# Turns NEARFIELD_CUDA and NEARFIELD_VULKAN from AUTO into ON or OFF. The answers are not cached, so
# one build folder follows a change of NEARFIELD_GPUS or of the hardware.
include(CheckLanguage)
include(${CMAKE_CURRENT_LIST_DIR}/Gpus.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Vulkan.cmake)

if(NOT NEARFIELD_GPUS MATCHES "^(all|native)$")
  message(FATAL_ERROR "NEARFIELD_GPUS is \"${NEARFIELD_GPUS}\", but it must be all or native")
endif()

set(nearfield_nvidia_gpus "")
set(nearfield_wants_cuda ON)
set(nearfield_wants_vulkan ON)
if(NEARFIELD_GPUS STREQUAL "native")
  nearfield_find_nvidia_gpus(nearfield_nvidia_gpus)
  # The tests use both back ends without a GPU: CUDA on a stand-in runtime, and Vulkan on lavapipe.
  if(NOT nearfield_nvidia_gpus AND NOT NEARFIELD_BUILD_TESTS)
    set(nearfield_wants_cuda OFF)
    nearfield_find_any_gpu(nearfield_wants_vulkan)
  endif()
endif()

if(NEARFIELD_CUDA STREQUAL "AUTO")
  set(NEARFIELD_CUDA OFF)
  if(nearfield_wants_cuda AND NOT NEARFIELD_HIP)
    check_language(CUDA)
    if(CMAKE_CUDA_COMPILER)
      set(NEARFIELD_CUDA ON)
    endif()
  endif()
endif()

if(NEARFIELD_VULKAN STREQUAL "AUTO")
  set(NEARFIELD_VULKAN OFF)
  if(nearfield_wants_vulkan AND nearfield_has_vulkan)
    set(NEARFIELD_VULKAN ON)
  endif()
endif()

message(STATUS "CUDA ${NEARFIELD_CUDA}, HIP ${NEARFIELD_HIP}, Vulkan ${NEARFIELD_VULKAN}")
