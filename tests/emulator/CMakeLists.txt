if(NEARFIELD_CUDA)
  message(FATAL_ERROR "The emulator takes the place of CUDA: configure with -DNEARFIELD_CUDA=OFF")
endif()
find_package(Boost 1.70 CONFIG REQUIRED COMPONENTS context)

add_library(nearfield_emulator OBJECT
  chance.cc fiber.cc grid.cc matrix_unit.cc runtime.cc streams.cc)
target_include_directories(nearfield_emulator PUBLIC ..)
target_link_libraries(nearfield_emulator PUBLIC nearfield_compute Boost::context)
nearfield_warnings(nearfield_emulator)
# These run between any two steps of a kernel, and touch only memory that has been checked.
set_source_files_properties(chance.cc fiber.cc grid.cc matrix_unit.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=all;-U_GLIBCXX_ASSERTIONS")

include(${PROJECT_SOURCE_DIR}/src/backends/gpu/Sources.cmake)
set(host_sources ${nearfield_gpu_sources})
set(semantics ${PROJECT_SOURCE_DIR}/semantics/src)
if(NEARFIELD_SEMANTICS)
  # This runner launches the kernel, and is linked in place of the library's.
  list(APPEND host_sources ${semantics}/runner.cc ${semantics}/kernel.cu)
endif()
set(kernels ${host_sources})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
list(FILTER host_sources EXCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)

# The host's code is the same at any width of a warp.
add_library(nearfield_emulator_host OBJECT ${host_sources})
target_link_libraries(nearfield_emulator_host PUBLIC nearfield_compute)
nearfield_precompile(nearfield_emulator_host)
nearfield_warnings(nearfield_emulator_host)
if(NEARFIELD_SEMANTICS)
  target_include_directories(nearfield_emulator_host PUBLIC ${semantics})
  target_compile_definitions(nearfield_emulator_host PUBLIC NEARFIELD_SEMANTICS_KERNEL)
  target_link_libraries(nearfield_emulator_host PUBLIC nearfield::semantics)
endif()

foreach(lanes 32 64)
  set(library nearfield_emulator_kernels_${lanes})
  add_library(${library} OBJECT main.cc planted_test.cc ${kernels})
  target_compile_definitions(${library} PRIVATE
    NEARFIELD_EMULATED_LANES=${lanes} NEARFIELD_PLATFORM_INTRINSICS="emulator/intrinsics.h")
  target_include_directories(${library} BEFORE PRIVATE overlay)
  # Kernels view their shared memory as several types in turn.
  target_compile_options(${library} PRIVATE -fno-strict-aliasing)
  target_link_libraries(${library} PRIVATE
    nearfield_emulator nearfield_emulator_host nearfield_test_support)
  nearfield_precompile(${library})
  nearfield_warnings(${library})

  set(target nearfield_emulator_tests_${lanes})
  add_executable(${target} $<TARGET_OBJECTS:${library}>)
  target_link_libraries(${target} PRIVATE
    nearfield_emulator nearfield_emulator_host nearfield_conformance nearfield_test_support
    $<TARGET_NAME_IF_EXISTS:nearfield_semantics_test> nearfield::nearfield)

  foreach(device emulator emulator-cramped)
    add_test(NAME ${device}-${lanes} COMMAND ${target} --gtest_filter=-Large.*)
    set_tests_properties(${device}-${lanes} PROPERTIES ENVIRONMENT NEARFIELD_TEST_DEVICES=${device})
  endforeach()
endforeach()
