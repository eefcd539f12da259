add_subdirectory(unit)
add_subdirectory(workloads)
add_subdirectory(fuzz)
add_subdirectory(rigs/nvml)
