pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

file(GLOB_RECURSE data_files CONFIGURE_DEPENDS data/*)
add_custom_command(OUTPUT built_in_files.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/data -DOUTPUT=built_in_files.c
    -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${data_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/built_in_files.c
  PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

hpmon_layer(groups ${CMAKE_CURRENT_BINARY_DIR}/built_in_files.c
  bundle.c catalogue.c description.c description_parse.c evaluate.c event_options.c event_resolve.c event_spec.c
  formula_analyse.c formula_compile.c formula_evaluate.c group.c group_bind.c group_file.c group_file_parse.c group_instances.c
  machine.c plan.c plan_sources.c session.c status.c unit.c
  vendor_entry.c vendor_events.c vendor_files.c vendor_read.c)
target_link_libraries(groups PUBLIC collectors PRIVATE PkgConfig::JANSSON)
