add_library(hpmon-pin MODULE pin_threads.c)
target_compile_options(hpmon-pin PRIVATE -Wconversion)
target_link_libraries(hpmon-pin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(hpmon-pin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LIKWID_PREFIX}/lib)
install(TARGETS hpmon-pin DESTINATION ${LIKWID_PREFIX}/lib)
