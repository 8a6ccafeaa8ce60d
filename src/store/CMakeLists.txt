find_package(SQLite3 3.31 REQUIRED)
find_path(NEARFIELD_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

nearfield_layer(store UNITY
  SOURCES
    appender.cc changes.cc database.cc draft.cc files.cc frames.cc head.cc hnswlib_reader.cc
    hnswlib_writer.cc saving.cc schema.cc legacy/sqlite.cc legacy/tables.cc legacy/writer_lock.cc
  USES nearfield_base)
target_include_directories(nearfield_store SYSTEM PRIVATE
  ${SQLite3_INCLUDE_DIRS} ${NEARFIELD_XXHASH_INCLUDE_DIR})
target_compile_definitions(nearfield_store PRIVATE XXH_INLINE_ALL)
