pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

# Every build compiles the targets, so that they keep up with the code. Only HPMON_FUZZ links them.
add_custom_target(fuzz_targets)
add_library(fuzz_support STATIC support.c)
target_link_libraries(fuzz_support PUBLIC fake_os groups)

function(hpmon_fuzz_target name)
  if(HPMON_FUZZ)
    add_executable(fuzz_${name} fuzz_${name}.c)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT fuzz_${name}.c)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${ARGN})
  add_dependencies(fuzz_targets fuzz_${name})
endfunction()

hpmon_fuzz_target(amdgpu)
hpmon_fuzz_target(config config)
hpmon_fuzz_target(description)
hpmon_fuzz_target(group)
hpmon_fuzz_target(host)
hpmon_fuzz_target(markers exporters)
hpmon_fuzz_target(strings config perfctr)
hpmon_fuzz_target(vendor)

# Its files alone, since the rest of their layers would double the time of the build.
hpmon_fuzz_target(messages exporters PkgConfig::ZLIB)
target_sources(fuzz_messages PRIVATE ../../agent/lending/borrower.c ../../agent/control/request.c
  ../../exporters/format/gzip.c ../../exporters/push/partial_write.c
  ../../exporters/spool/format.c)
target_include_directories(fuzz_messages PRIVATE ${PROJECT_SOURCE_DIR})

hpmon_fuzz_target(login_defs)
target_sources(fuzz_login_defs PRIVATE ../../exporters/http/local_users.c)
target_include_directories(fuzz_login_defs PRIVATE ${PROJECT_SOURCE_DIR})

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
hpmon_fuzz_target(reports exporters PkgConfig::JANSSON)
foreach(file reports/findings reports/job_report reports/report_json reports/report_text)
  target_sources(fuzz_reports PRIVATE ../../agent/${file}.c)
endforeach()
target_include_directories(fuzz_reports PRIVATE ${PROJECT_SOURCE_DIR})
