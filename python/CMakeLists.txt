find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

# A domain of its own keeps this module's exception translator away from other nanobind modules.
nanobind_add_module(nearfield_python NB_DOMAIN nearfield NB_SUPPRESS_WARNINGS
  bindings/arguments.cc
  bindings/bad_calls.cc
  bindings/browsing.cc
  bindings/call.cc
  bindings/clustering.cc
  bindings/collection.cc
  bindings/corpus.cc
  bindings/device_array.cc
  bindings/dlpack.cc
  bindings/embedding.cc
  bindings/fields.cc
  bindings/functions.cc
  bindings/gil.cc
  bindings/hit_pages.cc
  bindings/hit_type.cc
  bindings/hits.cc
  bindings/imports.cc
  bindings/json.cc
  bindings/json_encoder.cc
  bindings/logging.cc
  bindings/module.cc
  bindings/ndarray.cc
  bindings/prepared.cc
  bindings/properties.cc
  bindings/printed_vectors.cc
  bindings/queries.cc
  bindings/query_reader.cc
  bindings/record_search.cc
  bindings/results.cc
  bindings/row_set.cc
  bindings/runtime.cc
  bindings/search.cc
  bindings/structs.cc
  bindings/tensor.cc
  bindings/values.cc)
set_target_properties(nearfield_python PROPERTIES OUTPUT_NAME _core)
target_include_directories(nearfield_python PRIVATE ${PROJECT_SOURCE_DIR}/src)  # base/, index/
target_link_libraries(nearfield_python PRIVATE nearfield::nearfield Python::NumPy)
nearfield_unity(nearfield_python)
# nanobind supports compiling its own library as one source, which takes a fraction of the time.
get_target_property(nanobind_library nearfield_python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind-static")
nearfield_unity(${nanobind_library})
# nanobind optimises for size, but every byte of metadata passes through the encoder, and every hit
# through the other two.
set_source_files_properties(bindings/hit_pages.cc bindings/hit_type.cc bindings/json_encoder.cc
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")
nearfield_warnings(nearfield_python)
if(NEARFIELD_SEMANTICS)
  target_sources(nearfield_python PRIVATE bindings/semantics.cc)
  # Its `using namespace` must not reach other sources.
  set_source_files_properties(bindings/semantics.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(nearfield_python PRIVATE ${PROJECT_SOURCE_DIR}/semantics/src)
  target_compile_definitions(nearfield_python PRIVATE NEARFIELD_HAS_SEMANTICS)
  target_link_libraries(nearfield_python PRIVATE nearfield::semantics)
endif()
if(NEARFIELD_SERVER)
  target_sources(nearfield_python PRIVATE bindings/catalog.cc bindings/server.cc)
  set_source_files_properties(bindings/server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(nearfield_python PRIVATE NEARFIELD_HAS_SERVER)
  target_link_libraries(nearfield_python PRIVATE nearfield::server)
endif()

# Hide the static CUDA runtime's symbols, which would clash with those that PyTorch or CuPy loads.
target_link_options(nearfield_python PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>")

install(TARGETS nearfield_python LIBRARY DESTINATION nearfield COMPONENT python EXCLUDE_FROM_ALL)
if(NOT SKBUILD)
  install(DIRECTORY nearfield DESTINATION . COMPONENT python EXCLUDE_FROM_ALL
    PATTERN __pycache__ EXCLUDE)
endif()
