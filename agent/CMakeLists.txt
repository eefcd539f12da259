pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX /main\\.c$)
hpmon_layer(agent ${sources})
target_link_libraries(agent PUBLIC groups config exporters_net PkgConfig::JANSSON
  PRIVATE PkgConfig::ZLIB)

add_executable(hpmon main.c)
target_link_libraries(hpmon PRIVATE agent)
install(TARGETS hpmon)
