pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
hpmon_layer(config ${sources})
target_link_libraries(config PUBLIC common PRIVATE PkgConfig::YAML)
