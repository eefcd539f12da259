pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

hpmon_layer(agent agent.c file_memory.c folder_owner.c health_log.c host_watch.c log_queue.c
  meter.c notifier.c outlets.c privileges.c reloader.c report_parts.c sampler.c schedule.c state_folders.c)
target_link_libraries(agent PUBLIC groups config exporters_net PRIVATE PkgConfig::JANSSON)

function(agent_part folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  target_sources(agent PRIVATE ${ARGN})
endfunction()

agent_part(commands agent.c check_config.c control.c doctor.c groups.c job.c lend.c metrics.c
  verify.c)

agent_part(control request.c server.c socket.c status_report.c status_text.c verbs.c)

agent_part(doctor checks.c doctor.c gpus.c host.c pmus.c ready.c report.c)

agent_part(gpus driver.c gpus.c probes.c reading.c watch.c)
agent_part(series gpu_series.c)

agent_part(jobs attribution.c gpu_shares.c gpu_users.c tracker.c user_names.c)

agent_part(lending borrower.c job_owners.c lender.c loans.c open_probe.c open_watcher.c
  relay_store.c)

agent_part(reports findings.c job_report.c report_folder.c report_json.c report_store.c
  report_text.c)

agent_part(series builder.c event_series.c group_series.c host_series.c job_series.c metric_name.c
  metric_series.c outputs.c overview.c publisher.c quantities.c self_series.c sink_metrics.c)

agent_part(series job_gpu_series.c)

agent_part(verify bench.c check.c findings.c work.c)

add_executable(hpmon main.c)
target_link_libraries(hpmon PRIVATE agent)
install(TARGETS hpmon)
