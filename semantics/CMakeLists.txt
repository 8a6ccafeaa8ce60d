# The linguistic library. It uses the engine's runtime and search; the engine does not depend on it.
set(sources
  analyzer.cc clause_index.cc evaluation.cc prototypes.cc runner.cc
  input/batch.cc input/conllu.cc input/gold.cc input/inflection.cc input/lemmas.cc
  input/sentences.cc input/tokens.cc
  model/compiler.cc model/learning.cc model/model.cc model/sources.cc model/training.cc
  output/analysis.cc output/annotation.cc output/columns.cc output/formats.cc)
list(TRANSFORM sources PREPEND src/)

add_library(nearfield_semantics STATIC ${sources})
add_library(nearfield::semantics ALIAS nearfield_semantics)
set_target_properties(nearfield_semantics PROPERTIES EXPORT_NAME semantics LINKER_LANGUAGE CXX)
target_include_directories(nearfield_semantics
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE src ${PROJECT_SOURCE_DIR}/src)
target_include_directories(nearfield_semantics SYSTEM PRIVATE ${NEARFIELD_XXHASH_INCLUDE_DIR})
target_compile_definitions(nearfield_semantics PRIVATE XXH_INLINE_ALL)
target_link_libraries(nearfield_semantics
  PUBLIC nearfield::nearfield
  PRIVATE pugixml::pugixml simdjson::simdjson)
nearfield_precompile(nearfield_semantics)
nearfield_unity(nearfield_semantics)
# The emulator's tests link their own build of runner.cc in place of this one.
set_source_files_properties(src/runner.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
nearfield_warnings(nearfield_semantics)

if(NEARFIELD_CUDA)
  target_sources(nearfield_semantics PRIVATE src/kernel.cu)
  target_compile_options(nearfield_semantics PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
elseif(NEARFIELD_HIP)
  list(APPEND nearfield_hip_flags -I${CMAKE_CURRENT_SOURCE_DIR}/src)
  nearfield_compile_hip(objects ${CMAKE_CURRENT_SOURCE_DIR}/src/kernel.cu)
  target_sources(nearfield_semantics PRIVATE ${objects})
endif()
if(NEARFIELD_CUDA OR NEARFIELD_HIP)
  set_property(SOURCE src/runner.cc PROPERTY COMPILE_DEFINITIONS NEARFIELD_SEMANTICS_KERNEL)
endif()
