hpmon_layer(perfctr command.c cpu_list.c listing.c measurement.c options.c remarks.c results.c run.c
  signals.c)
target_link_libraries(perfctr PUBLIC groups exporters)

add_executable(hpmon-perfctr main.c)
target_link_libraries(hpmon-perfctr PRIVATE perfctr)
install(TARGETS hpmon-perfctr DESTINATION ${CMAKE_INSTALL_BINDIR})
