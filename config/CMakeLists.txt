pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

hpmon_layer(config addresses.c config.c document.c drop_ins.c endpoint.c keys.c labels.c lending.c optional_paths.c sinks.c values.c)
target_link_libraries(config PUBLIC common PRIVATE PkgConfig::YAML)
