# The library as it is built, linked with a stand-in for the CUDA runtime. The stand-in's functions
# take the place of the real ones, so one that it lacks shows as duplicate symbols at the link.
add_executable(nearfield_cuda_stand_in_tests
  driver.cc machine.cc runtime.cc runtime_layer_test.cc
  ../cpp/support/child.cc ../cpp/support/errors.cc ../cpp/support/vectors.cc)
target_link_libraries(nearfield_cuda_stand_in_tests PRIVATE
  nearfield::nearfield nearfield_nvml_stand_in GTest::gtest_main)
target_include_directories(nearfield_cuda_stand_in_tests PRIVATE
  .. ../cpp ${PROJECT_SOURCE_DIR}/src)
target_include_directories(nearfield_cuda_stand_in_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(nearfield_cuda_stand_in_tests PRIVATE -O0)
nearfield_unity(nearfield_cuda_stand_in_tests)
nearfield_warnings(nearfield_cuda_stand_in_tests)
add_test(NAME cuda-stand-in COMMAND nearfield_cuda_stand_in_tests)

# The library opens NVML by name, and then finds this one loaded already.
add_library(nearfield_nvml_stand_in SHARED nvml.cc)
set_target_properties(nearfield_nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
nearfield_warnings(nearfield_nvml_stand_in)
