# Makes the current folder a library whose headers, written "FOLDER/name.h", are visible only to
# the targets that link it. An include against the direction of the layers thus fails. The library
# is static, unless OBJECT comes before the sources.
function(hpmon_layer target)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(view ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  if(NOT ARGV1 STREQUAL OBJECT)
    set(kind STATIC)
  endif()
  add_library(${target} ${kind} ${ARGN})
  target_include_directories(${target} PUBLIC ${view})
  target_compile_options(${target} PRIVATE -Wpedantic -Wconversion)
endfunction()
