# Defines the targets nearfield::utf8proc and nearfield::stemmer, for those of the two libraries that
# it finds. Neither has a CMake package on every system. The installed package includes this too.

function(nearfield_import name header)
  find_path(NEARFIELD_${name}_INCLUDE_DIR ${header})
  find_library(NEARFIELD_${name}_LIBRARY ${name})
  if(NEARFIELD_${name}_INCLUDE_DIR AND NEARFIELD_${name}_LIBRARY AND NOT TARGET nearfield::${name})
    add_library(nearfield::${name} UNKNOWN IMPORTED)
    set_target_properties(nearfield::${name} PROPERTIES
      IMPORTED_LOCATION ${NEARFIELD_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${NEARFIELD_${name}_INCLUDE_DIR})
  endif()
endfunction()

nearfield_import(utf8proc utf8proc.h)
nearfield_import(stemmer libstemmer.h)
