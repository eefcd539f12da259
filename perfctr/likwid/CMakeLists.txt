# The programs of the compatible prefix. The build tree has the layout of the installed one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LIKWID_PREFIX}/bin)

add_executable(likwid-pin pin.c)
add_executable(likwid-topology topology.c topology_drawing.c topology_text.c)
foreach(tool likwid-pin likwid-topology)
  target_link_libraries(${tool} PRIVATE perfctr)
  target_compile_options(${tool} PRIVATE -Wpedantic -Wconversion)
  install(TARGETS ${tool} DESTINATION ${LIKWID_PREFIX}/bin)
endforeach()
add_dependencies(perfctr hpmon-pin)

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ../../../../bin/hpmon-perfctr ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/likwid-perfctr
  SYMBOLIC)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/likwid-perfctr DESTINATION ${LIKWID_PREFIX}/bin)
