# For find_package(likwid). The prefix is wherever this file really is, since packages link to it.
get_filename_component(likwid_PREFIX "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(likwid_PREFIX "${likwid_PREFIX}/../../../.." ABSOLUTE)

set(LIKWID_INCLUDE_DIRS "${likwid_PREFIX}/include")
set(LIKWID_LIBRARIES likwid::likwid)

if(NOT TARGET likwid::likwid)
  add_library(likwid::likwid SHARED IMPORTED)
  set_target_properties(likwid::likwid PROPERTIES
    IMPORTED_LOCATION "${likwid_PREFIX}/lib/liblikwid.so.5.5"
    INTERFACE_INCLUDE_DIRECTORIES "${LIKWID_INCLUDE_DIRS}")
endif()
