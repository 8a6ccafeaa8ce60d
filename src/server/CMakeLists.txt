# Each folder's files are listed together. Only http/ includes Boost and OpenSSL.
add_library(nearfield_server STATIC
  catalog/batcher.cc

  qdrant/wire/envelope.cc
  qdrant/wire/json.cc
)
add_library(nearfield::server ALIAS nearfield_server)
set_target_properties(nearfield_server PROPERTIES EXPORT_NAME server)
target_include_directories(nearfield_server PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(nearfield_server PUBLIC nearfield::nearfield PRIVATE simdjson::simdjson)
nearfield_warnings(nearfield_server)
nearfield_unity(nearfield_server)
