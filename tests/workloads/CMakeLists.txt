# Programs with known counts, and launchers, for the end-to-end tests. They are not installed.
add_executable(fault_pages fault_pages.c)
add_executable(block_perf block_perf.c)
add_executable(count_down count_down.c)
add_executable(step_loops step_loops.c)
target_link_libraries(step_loops PRIVATE agent)
