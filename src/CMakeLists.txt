# Dependencies point one way: collection -> index -> runtime -> compute -> base, index -> store ->
# base, and back ends -> compute.
add_subdirectory(base)
add_subdirectory(compute)
add_subdirectory(backends/cpu)
add_subdirectory(runtime)
add_subdirectory(store)
add_subdirectory(index)
add_subdirectory(collection)
set(layers base compute cpu runtime store index collection)
if(NEARFIELD_CUDA)
  add_subdirectory(backends/gpu)
  list(APPEND layers ${gpu_layers})
endif()

list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:nearfield_\\0>")
add_library(nearfield STATIC ${layers})
add_library(nearfield::nearfield ALIAS nearfield)
set_target_properties(nearfield PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(nearfield PUBLIC cxx_std_20)
target_include_directories(nearfield PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(nearfield PRIVATE
  hwy::hwy simdjson::simdjson ${nearfield_sqlite} Threads::Threads)
if(NEARFIELD_CUDA)
  target_link_libraries(nearfield PRIVATE CUDA::cudart_static)
endif()
