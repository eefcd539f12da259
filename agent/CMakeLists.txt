hpmon_layer(agent agent.c command_agent.c command_check_config.c command_groups.c
  command_metrics.c event_series.c
  file_memory.c group_series.c health_log.c meter.c metric_name.c metric_series.c outlets.c outputs.c publisher.c
  overview.c quantities.c relay_store.c schedule.c self_series.c series_builder.c)
target_sources(agent PRIVATE job_attribution.c job_series.c job_tracker.c user_names.c)
target_link_libraries(agent PUBLIC groups config exporters_net)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
target_sources(agent PRIVATE command_doctor.c doctor.c doctor_checks.c doctor_pmus.c doctor_ready.c
  doctor_report.c)
target_sources(agent PRIVATE command_verify.c verify/bench.c verify/check.c verify/findings.c
  verify/loops_arm.c verify/loops_x86.c verify/work.c)
target_sources(agent PRIVATE command_job.c reports/findings.c reports/job_report.c
  reports/report_folder.c reports/report_json.c reports/report_store.c reports/report_text.c)
target_link_libraries(agent PRIVATE PkgConfig::JANSSON)

add_executable(hpmon main.c)
target_link_libraries(hpmon PRIVATE agent)
install(TARGETS hpmon)

target_sources(agent PRIVATE command_control.c control_request.c control_server.c control_socket.c
  control_verbs.c report_parts.c notifier.c privileges.c reloader.c status_report.c status_text.c)
target_sources(agent PRIVATE borrower.c command_lend.c lender.c loans.c open_probe.c open_watcher.c)
