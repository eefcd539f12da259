pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

hpmon_embed(built_in_files data)
hpmon_layer(groups ${CMAKE_CURRENT_BINARY_DIR}/built_in_files.c
  bundle.c catalogue.c columns.c counts.c crew.c description.c description_parse.c evaluate.c
  event_options.c event_resolve.c event_spec.c group_lookup.c
  formula_analyse.c formula_compile.c formula_evaluate.c formula_line.c group.c group_bind.c group_file.c group_file_parse.c group_instances.c
  cpu_facts.c cpu_list.c machine.c plan.c plan_sources.c relay_message.c session.c span.c status.c task_timer.c totals.c unit.c
  gpu/choice.c gpu/group.c gpu/meter.c gpu/opener.c gpu/reader.c gpu/span.c gpu/unknown_event.c shelf.c
  vendor_entry.c vendor_events.c vendor_files.c vendor_read.c)
target_sources(groups PRIVATE audit.c expectation.c loops_arm.c loops_x86.c proof.c)
target_link_libraries(groups PUBLIC collectors PRIVATE PkgConfig::JANSSON)
