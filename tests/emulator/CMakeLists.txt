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
set(semantics ${PROJECT_SOURCE_DIR}/semantics/src)
set_source_files_properties(${nearfield_gpu_sources} ${semantics}/kernel.cu PROPERTIES LANGUAGE CXX)

foreach(lanes 32 64)
  set(target nearfield_emulator_tests_${lanes})
  add_executable(${target} main.cc planted_test.cc ${nearfield_gpu_sources})
  target_compile_definitions(${target} PRIVATE
    NEARFIELD_EMULATED_LANES=${lanes} NEARFIELD_PLATFORM_INTRINSICS="emulator/intrinsics.h")
  target_include_directories(${target} BEFORE PRIVATE overlay)
  # Kernels view their shared memory as several types in turn.
  target_compile_options(${target} PRIVATE -fno-strict-aliasing)
  target_link_libraries(${target} PRIVATE
    nearfield_emulator nearfield_conformance nearfield_test_support nearfield::nearfield)
  nearfield_warnings(${target})
  if(NEARFIELD_SEMANTICS)
    # This runner launches the kernel, and is linked in place of the library's.
    target_sources(${target} PRIVATE ${semantics}/runner.cc ${semantics}/kernel.cu)
    target_include_directories(${target} PRIVATE ${semantics})
    target_compile_definitions(${target} PRIVATE NEARFIELD_SEMANTICS_KERNEL)
    target_link_libraries(${target} PRIVATE nearfield_semantics_test nearfield::semantics)
  endif()

  foreach(device emulator emulator-cramped)
    add_test(NAME ${device}-${lanes} COMMAND ${target} --gtest_filter=-Large.*)
    set_tests_properties(${device}-${lanes} PROPERTIES ENVIRONMENT NEARFIELD_TEST_DEVICES=${device})
  endforeach()
endforeach()
