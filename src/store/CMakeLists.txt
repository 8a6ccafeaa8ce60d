find_package(SQLite3 3.31 REQUIRED)
find_path(NEARFIELD_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

nearfield_layer(store UNITY
  SOURCES
    database.cc files.cc header.cc hnswlib_reader.cc hnswlib_writer.cc schema.cc sqlite.cc tables.cc
    writer_lock.cc
  USES nearfield_base)
target_include_directories(nearfield_store SYSTEM PRIVATE
  ${SQLite3_INCLUDE_DIRS} ${NEARFIELD_XXHASH_INCLUDE_DIR})
target_compile_definitions(nearfield_store PRIVATE XXH_INLINE_ALL)
