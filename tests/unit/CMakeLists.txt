pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# One program per file. Each defines add_tests(); main.c runs them.
function(hpmon_unit_test name)
  add_executable(test_${name} test_${name}.c main.c)
  target_link_libraries(test_${name} PRIVATE PkgConfig::CHECK ${ARGN})
  set_target_properties(test_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

hpmon_unit_test(common common)

hpmon_unit_test(config config)
target_compile_definitions(test_config PRIVATE
  EXAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/config/hpmon.yaml")
hpmon_unit_test(renderers exporters)
hpmon_unit_test(table exporters)
foreach(name http_server influx_sink)
  hpmon_unit_test(${name} exporters_net)
  target_sources(test_${name} PRIVATE loopback.c)
endforeach()
hpmon_unit_test(agent_parts agent)
