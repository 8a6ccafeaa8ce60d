add_library(nearfield_test_support STATIC
  support/auto_test.cc support/child.cc support/compression_test.cc support/device_test.cc
  support/devices.cc support/errors.cc support/faulty_disk.cc
  support/faulty_device.cc support/graph_test.cc support/memory.cc support/model.cc
  support/oracle.cc support/temporary.cc support/vectors.cc)
target_include_directories(nearfield_test_support PUBLIC
  . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(nearfield_test_support PUBLIC GTest::gtest)
nearfield_unity(nearfield_test_support)
nearfield_warnings(nearfield_test_support)

# Compiled once, and linked with the real devices here and with the emulated ones next door.
add_library(nearfield_conformance OBJECT
  conformance/collection/collection_test.cc
  conformance/collection/fields_test.cc
  conformance/collection/transaction_test.cc
  conformance/compute/operations_test.cc
  conformance/coverage_test.cc
  conformance/index/api/reports_test.cc
  conformance/index/api/searcher_test.cc
  conformance/index/api/threads_test.cc
  conformance/index/api/topk_test.cc
  conformance/index/arrays/inputs_test.cc
  conformance/index/arrays/refusals_test.cc
  conformance/index/arrays/results_test.cc
  conformance/index/arrays/streams_test.cc
  conformance/index/build/adoption_test.cc
  conformance/index/build/progress_test.cc
  conformance/index/cluster/clustering_test.cc
  conformance/index/filter/filters_test.cc
  conformance/index/filter/row_set_test.cc
  conformance/index/hnsw/calibration_test.cc
  conformance/index/hnsw/graph_building_test.cc
  conformance/index/hnsw/graph_changes_test.cc
  conformance/index/hnsw/graph_search_test.cc
  conformance/index/hnsw/mending_test.cc
  conformance/index/io/hnswlib_test.cc
  conformance/index/placement/budget_test.cc
  conformance/index/placement/fallback_test.cc
  conformance/index/placement/shards_test.cc
  conformance/index/placement/sketch_memory_test.cc
  conformance/index/quantize/codes_changes_test.cc
  conformance/index/quantize/codes_recall_test.cc
  conformance/index/quantize/codes_test.cc
  conformance/index/search/edges_test.cc
  conformance/index/search/hamming_test.cc
  conformance/index/search/large_test.cc
  conformance/index/search/masks_test.cc
  conformance/index/search/maxsim_test.cc
  conformance/index/search/order_test.cc
  conformance/index/search/planner_test.cc
  conformance/index/search/precision_test.cc
  conformance/index/search/shapes_test.cc
  conformance/index/search/sketch_test.cc
  conformance/index/segment/memory_test.cc
  conformance/index/segment/snapshots_test.cc)
target_link_libraries(nearfield_conformance PUBLIC nearfield_test_support)

find_package(SQLite3 REQUIRED)
add_executable(nearfield_tests
  variants.cc
  unit/backends/cpu_sketch_test.cc
  unit/compute/allocator_test.cc
  unit/base/background_test.cc
  unit/base/base_test.cc
  unit/base/half_test.cc
  unit/oracle_test.cc
  unit/base/parallel_test.cc
  unit/base/platform_test.cc
  unit/collection/throttle_test.cc
  unit/compute/ranking_test.cc
  unit/compute/sketch_bounds_test.cc
  unit/runtime/routing_test.cc
  unit/runtime/runtime_test.cc
  unit/runtime/selection_test.cc
  unit/store/crash_test.cc
  unit/store/damage_test.cc
  unit/store/database_test.cc
  unit/store/failure_test.cc
  unit/store/group_test.cc
  unit/store/maintenance_test.cc
  unit/store/mapping_test.cc
  unit/store/migration_test.cc
  unit/store/reload_test.cc
  unit/store/sharing_test.cc
  unit/store/training_test.cc
  unit/store/workload.cc)
target_link_libraries(nearfield_tests PRIVATE
  nearfield_conformance nearfield_test_support nearfield::nearfield GTest::gtest_main
  hwy::hwy ${nearfield_sqlite})
target_compile_definitions(nearfield_tests PRIVATE
  NEARFIELD_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data"
  NEARFIELD_TEST_CUDA=$<BOOL:${NEARFIELD_CUDA}> NEARFIELD_TEST_HIP=$<BOOL:${NEARFIELD_HIP}>
  NEARFIELD_TEST_VULKAN=$<BOOL:${NEARFIELD_VULKAN}>)
if(NEARFIELD_VULKAN)
  target_sources(nearfield_tests PRIVATE unit/backends/visibility_test.cc)
endif()
if(NEARFIELD_SEMANTICS)
  add_library(nearfield_semantics_test OBJECT unit/semantics_test.cc)
  target_link_libraries(nearfield_semantics_test PUBLIC nearfield_test_support nearfield::semantics)
  target_compile_definitions(nearfield_semantics_test PRIVATE
    NEARFIELD_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  nearfield_warnings(nearfield_semantics_test)
  target_link_libraries(nearfield_tests PRIVATE nearfield_semantics_test)
endif()

# More optimisation would cost the tests' own bodies more time to compile than it saves.
foreach(target nearfield_conformance nearfield_tests)
  nearfield_warnings(${target})
  target_compile_options(${target} PRIVATE -Og)
  nearfield_unity(${target})
endforeach()

# One process runs many tests, since each process has to start the GPU anew.
string(JOIN ":" threads Threads.* FileThreads.* GroupCommit.* Background.* PreparedSearch.*
  ParallelFor.* Runtime.*Threads* Budget.Threads*)
set(sketches Sketches.*:Masks.*)
add_test(NAME conformance
  COMMAND nearfield_tests --gtest_filter=-Large.*:Durability.*:${threads}:${sketches})
add_test(NAME sketches COMMAND nearfield_tests --gtest_filter=${sketches})
add_test(NAME durability COMMAND nearfield_tests --gtest_filter=Durability.*)
add_test(NAME threads COMMAND nearfield_tests --gtest_filter=${threads})
add_test(NAME large COMMAND nearfield_tests --gtest_filter=Large.*)
# These tests simulate the disk, so syncing their thousands of files to a real one only takes time.
if(IS_DIRECTORY /dev/shm)
  set_tests_properties(durability PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
endif()
set_tests_properties(large PROPERTIES RUN_SERIAL ON)

# On lavapipe, unless the machine has a GPU. The width of its vectors sets the size of a subgroup.
function(add_vulkan_test name device vector_bits filter)
  add_test(NAME ${name} COMMAND nearfield_tests "--gtest_filter=${filter}:-Large.*:Coverage.*")
  set(variables NEARFIELD_TEST_DEVICES=${device} NEARFIELD_TEST_SMALL=1 NEARFIELD_TEST_VALIDATE=1
                LP_NATIVE_VECTOR_WIDTH=${vector_bits})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${variables}")
endfunction()
if(NEARFIELD_VULKAN)
  add_vulkan_test(vulkan-8 vulkan 256 "*/vulkan")
  add_vulkan_test(vulkan-cramped-4 vulkan-cramped 128 "*/vulkan_cramped")
  add_vulkan_test(vulkan-16 vulkan 512 "Operations.*:Precision.*:GraphSearch.*")
endif()

# Shows in CTest's summary whether the run left devices out.
add_test(NAME every-device COMMAND nearfield_tests --gtest_filter=Coverage.*)
set_tests_properties(every-device PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
