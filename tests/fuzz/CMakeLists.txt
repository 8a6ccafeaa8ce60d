# The targets. scripts/fuzz gives them to libFuzzer, and every build replays what it has found.
find_package(SQLite3 REQUIRED)
add_library(nearfield_fuzz_targets OBJECT
  chunks.cc collection.cc corpora.cc filter.cc frames.cc hnswlib.cc target.cc
  ../cpp/support/temporary.cc)
target_include_directories(nearfield_fuzz_targets PUBLIC ../cpp ${PROJECT_SOURCE_DIR}/src)
target_include_directories(nearfield_fuzz_targets SYSTEM PRIVATE ${NEARFIELD_XXHASH_INCLUDE_DIR})
target_compile_definitions(nearfield_fuzz_targets
  PUBLIC NEARFIELD_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data"
  PRIVATE XXH_INLINE_ALL)
target_link_libraries(nearfield_fuzz_targets PUBLIC nearfield::nearfield ${nearfield_sqlite})

add_executable(nearfield_replay replay_test.cc)
target_link_libraries(nearfield_replay PRIVATE nearfield_fuzz_targets GTest::gtest_main)
target_compile_definitions(nearfield_replay PRIVATE
  NEARFIELD_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
add_test(NAME replay COMMAND nearfield_replay)

if(NEARFIELD_SEMANTICS)
  set(stored_model ${CMAKE_CURRENT_BINARY_DIR}/format-1-model)
  file(ARCHIVE_EXTRACT
    INPUT ${PROJECT_SOURCE_DIR}/tests/data/format-1-model.tar.xz DESTINATION ${stored_model})
  target_sources(nearfield_fuzz_targets PRIVATE semantics.cc)
  target_include_directories(nearfield_fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/semantics/src)
  target_compile_definitions(nearfield_fuzz_targets PUBLIC NEARFIELD_STORED_MODEL="${stored_model}")
  target_link_libraries(nearfield_fuzz_targets PUBLIC nearfield::semantics)
  target_sources(nearfield_replay PRIVATE semantics_test.cc)
endif()

if(NEARFIELD_SERVER)
  target_sources(nearfield_fuzz_targets PRIVATE qdrant.cc)
  target_compile_definitions(nearfield_fuzz_targets PRIVATE NEARFIELD_HAS_SERVER)
  target_link_libraries(nearfield_fuzz_targets PUBLIC nearfield::server)
endif()

# Their sources are short and their headers long, so each is compiled as one. Only the fuzzer runs
# for long enough to repay optimisation.
foreach(target nearfield_fuzz_targets nearfield_replay)
  nearfield_warnings(${target})
  if(NOT NEARFIELD_BUILD_FUZZERS)
    target_compile_options(${target} PRIVATE -O0)
  endif()
  nearfield_unity(${target})
endforeach()

if(NEARFIELD_BUILD_FUZZERS)
  # Coverage steers by the layers that read input. Below them it would only slow the kernels.
  set(steering
    nearfield_store nearfield_index nearfield_collection nearfield_semantics nearfield_server)
  foreach(target IN LISTS steering)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()

  add_executable(nearfield_fuzzer fuzzer.cc)
  target_link_libraries(nearfield_fuzzer PRIVATE nearfield_fuzz_targets)
  target_link_options(nearfield_fuzzer PRIVATE -fsanitize=fuzzer)
  nearfield_warnings(nearfield_fuzzer)
endif()
