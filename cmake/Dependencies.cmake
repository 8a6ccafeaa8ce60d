# Finds the system's libraries, and names all that are missing in one message: under pip, that
# message is what a user has to go on.

set(nearfield_missing_names "")
set(nearfield_missing_packages "")

macro(nearfield_require found name debian_package)
  if(NOT ${found})
    list(APPEND nearfield_missing_names "${name}")
    list(APPEND nearfield_missing_packages ${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED)

find_package(hwy 1.0 CONFIG QUIET)
nearfield_require(hwy_FOUND "Highway 1.0 or later" libhwy-dev)

find_package(simdjson CONFIG QUIET)
nearfield_require(simdjson_FOUND simdjson libsimdjson-dev)

find_package(SQLite3 3.31 QUIET)
nearfield_require(SQLite3_FOUND "SQLite 3.31 or later" libsqlite3-dev)
# CMake renamed this target, and a user of the installed package may have either version.
set(nearfield_sqlite "$<IF:$<TARGET_EXISTS:SQLite3::SQLite3>,SQLite3::SQLite3,SQLite::SQLite3>")

find_path(NEARFIELD_XXHASH_INCLUDE_DIR xxhash.h)
nearfield_require(NEARFIELD_XXHASH_INCLUDE_DIR xxHash libxxhash-dev)

include(${CMAKE_CURRENT_LIST_DIR}/TextLibraries.cmake)
nearfield_require(NEARFIELD_utf8proc_INCLUDE_DIR utf8proc libutf8proc-dev)
nearfield_require(NEARFIELD_stemmer_INCLUDE_DIR "Snowball's libstemmer" libstemmer-dev)

if(NEARFIELD_VULKAN)
  nearfield_require(nearfield_has_vulkan "Vulkan 1.3.216 or later with glslc" "libvulkan-dev glslc")
endif()

if(NEARFIELD_SEMANTICS)
  nearfield_require(pugixml_FOUND "pugixml 1.11 or later" libpugixml-dev)
endif()

if(NEARFIELD_SERVER)
  find_package(Boost 1.74 CONFIG QUIET)
  nearfield_require(Boost_FOUND "Boost 1.74 or later" libboost-dev)
  find_package(OpenSSL 1.1.1 QUIET)
  nearfield_require(OpenSSL_FOUND "OpenSSL 1.1.1 or later" libssl-dev)
endif()

if(NEARFIELD_BUILD_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  nearfield_require(Python_FOUND "Python 3.10 or later" python3-dev)
endif()

if(nearfield_missing_packages)
  list(JOIN nearfield_missing_names ", " nearfield_missing_names)
  list(JOIN nearfield_missing_packages " " nearfield_missing_packages)
  message(FATAL_ERROR
    "nearfield needs the development files of: ${nearfield_missing_names}.\n"
    "On Debian or Ubuntu:\n"
    "  sudo apt-get install ${nearfield_missing_packages}\n"
    "If they are installed in an unusual place, add it to CMAKE_PREFIX_PATH.")
endif()
