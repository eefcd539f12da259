# Makes the current folder a static library whose headers, written "FOLDER/name.h", are visible
# only to the targets that link it. An include against the direction of the layers thus fails.
function(hpmon_layer target)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(view ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  add_library(${target} STATIC ${ARGN})
  target_include_directories(${target} PUBLIC ${view})
  target_compile_options(${target} PRIVATE -Wpedantic -Wconversion)
endfunction()
