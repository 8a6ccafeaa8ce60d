file(GLOB shaders CONFIGURE_DEPENDS shaders/*.comp)
find_program(NEARFIELD_SPIRV_CROSS spirv-cross)

foreach(source ${shaders})
  cmake_path(GET source STEM name)
  set(compile ${NEARFIELD_GLSLC} --target-env=vulkan1.2 -Werror -O ${source})
  add_custom_command(OUTPUT ${name}.inc
    COMMAND ${compile} -mfmt=c -MD -MF ${name}.d -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc
    DEPENDS ${source} DEPFILE ${name}.d VERBATIM)
  list(APPEND compiled ${name}.inc)
  string(APPEND embedded "constexpr std::uint32_t ${name}_code[] =\n#include \"${name}.inc\"\n;\n"
                         "const Shader ${name}{\"${name}\", ${name}_code};\n")

  # Test that each shader translates to Metal, as MoltenVK does on Apple's GPUs.
  if(NEARFIELD_BUILD_TESTS)
    add_test(NAME metal.${name}
      COMMAND ${CMAKE_COMMAND} "-Dcompile=${compile}" -Dname=${name}
        -Dspirv_cross=${NEARFIELD_SPIRV_CROSS} -P ${PROJECT_SOURCE_DIR}/cmake/TestMetal.cmake)
  endif()
endforeach()
configure_file(shaders.cc.in shaders.cc @ONLY)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/shaders.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

nearfield_layer(vulkan UNITY
  SOURCES
    adapter.cc api.cc commands.cc device.cc gpu.cc graph.cc memory.cc pipelines.cc queue.cc rows.cc
    runs.cc scan.cc views.cc visibility.cc ${CMAKE_CURRENT_BINARY_DIR}/shaders.cc ${compiled}
  USES nearfield_compute)
target_include_directories(nearfield_vulkan SYSTEM PRIVATE ${NEARFIELD_VULKAN_INCLUDE_DIR})
target_compile_definitions(nearfield_vulkan PRIVATE VK_NO_PROTOTYPES)
# Vulkan's structs are long, and what is left out of them is meant to be zero.
target_compile_options(nearfield_vulkan PRIVATE -Wno-missing-field-initializers)
