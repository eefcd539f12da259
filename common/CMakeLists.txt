hpmon_layer(common address_range.c arena.c buffer.c control_client.c cpuset.c descriptor.c
  error.c host.c host_linux.c label_names.c log.c map.c nearest.c snapshot.c text.c thread.c)
target_link_libraries(common PUBLIC Threads::Threads m)
