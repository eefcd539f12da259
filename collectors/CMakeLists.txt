pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)

hpmon_layer(collectors access.c cpu_domain.c cpu_expression.c identity.c kernel_group.c nominal_clock.c pmu.c
  odometer.c powercap.c temperature.c topology.c topology_facts.c)
target_sources(collectors PRIVATE job_cgroups.c job_names.c job_processes.c)
target_sources(collectors PRIVATE gpu/amdgpu.c gpu/counters.c gpu/exit.c gpu/gpu.c gpu/nvml.c
  gpu/nvml_counters.c)
target_link_libraries(collectors PUBLIC common PRIVATE PkgConfig::HWLOC ${CMAKE_DL_LIBS})

file(GLOB host_collectors CONFIGURE_DEPENDS host/*.c)
target_sources(collectors PRIVATE ${host_collectors})
