# The HTTP server knows nothing of what it serves. Only two of its sources include Boost, and they
# are slow to compile, so they stay out of the unity batch.
nearfield_layer(http UNITY
  SOURCES http/connection.cc http/exchange.cc http/failure.cc http/guard.cc http/http2.cc
    http/http_server.cc http/network.cc http/parser.cc http/response_writer.cc http/router.cc
    http/traffic.cc http/upload.cc http/workers.cc
  USES Boost::headers OpenSSL::SSL simdjson::simdjson)
set_source_files_properties(http/network.cc http/parser.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(http/network.cc PROPERTIES COMPILE_DEFINITIONS BOOST_ASIO_NO_DEPRECATED)

# Each folder's files are listed together.
add_library(nearfield_server STATIC
  $<TARGET_OBJECTS:nearfield_http>

  catalog/aliases.cc
  catalog/backups.cc
  catalog/batcher.cc
  catalog/catalog.cc
  catalog/digest.cc
  catalog/names.cc

  qdrant/points/alias_routes.cc
  qdrant/points/collection_info.cc
  qdrant/points/collection_routes.cc
  qdrant/points/config.cc
  qdrant/points/form_data.cc
  qdrant/points/handlers.cc
  qdrant/points/id_index.cc
  qdrant/points/ids.cc
  qdrant/points/members.cc
  qdrant/points/options.cc
  qdrant/points/point_routes.cc
  qdrant/points/point_writer.cc
  qdrant/points/schema.cc
  qdrant/points/snapshot_routes.cc
  qdrant/points/vector_batch.cc
  qdrant/points/vectors.cc
  qdrant/points/writes.cc

  qdrant/filter/conditions.cc
  qdrant/filter/facet.cc
  qdrant/filter/filter.cc
  qdrant/filter/geo.cc
  qdrant/filter/key_path.cc
  qdrant/filter/match.cc
  qdrant/filter/numbers.cc
  qdrant/filter/order.cc
  qdrant/filter/payload.cc
  qdrant/filter/where.cc

  qdrant/query/examples.cc
  qdrant/query/formula.cc
  qdrant/query/groups.cc
  qdrant/query/matrix.cc
  qdrant/query/rankings.cc
  qdrant/query/reader.cc
  qdrant/query/routes.cc
  qdrant/query/runner.cc
  qdrant/query/similarity.cc
  qdrant/query/vector_query.cc

  qdrant/wire/envelope.cc
  qdrant/wire/json.cc

  qdrant/unsupported.cc
  server.cc
  status/dashboard.cc
  status/dashboard_search.cc
  status/health.cc
)
file(READ status/dashboard.html dashboard_page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS status/dashboard.html)
configure_file(status/dashboard_page.h.in dashboard_page.h @ONLY)
add_library(nearfield::server ALIAS nearfield_server)
set_target_properties(nearfield_server PROPERTIES EXPORT_NAME server)
target_include_directories(nearfield_server PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nearfield_server
  PUBLIC nearfield::nearfield PRIVATE OpenSSL::SSL OpenSSL::Crypto simdjson::simdjson)
nearfield_warnings(nearfield_server)
nearfield_unity(nearfield_server)

add_executable(nearfield_serve main.cc)
set_target_properties(nearfield_serve PROPERTIES
  OUTPUT_NAME nearfield-server RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(nearfield_serve PRIVATE nearfield::server)
nearfield_warnings(nearfield_serve)
