pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
hpmon_layer(collectors ${sources})
target_link_libraries(collectors PUBLIC common PRIVATE PkgConfig::HWLOC ${CMAKE_DL_LIBS})
