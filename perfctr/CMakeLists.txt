hpmon_layer(perfctr command.c holders.c process.c markers.c publish.c regions.c strays.c
  pinning.c listing.c listing_groups.c listing_info.c output.c measurement.c options.c relay.c remarks.c results.c run.c
  gpus.c listing_gpus.c signals.c)
target_link_libraries(perfctr PUBLIC groups exporters)

add_executable(hpmon-perfctr main.c)
target_link_libraries(hpmon-perfctr PRIVATE perfctr)
install(TARGETS hpmon-perfctr DESTINATION ${CMAKE_INSTALL_BINDIR})
