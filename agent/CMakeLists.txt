hpmon_layer(agent agent.c command_agent.c command_check_config.c command_groups.c event_series.c
  group_series.c health_log.c meter.c metric_name.c metric_series.c outlets.c outputs.c publisher.c
  quantities.c schedule.c self_series.c series_builder.c)
target_link_libraries(agent PUBLIC groups config exporters_net)

add_executable(hpmon main.c)
target_link_libraries(hpmon PRIVATE agent)
install(TARGETS hpmon)
