install(FILES prometheus.yml hpmon.nodes.yml hpmon.rules.yml hpmon.alerts.yml
  DESTINATION ${CMAKE_INSTALL_DATADIR}/hpmon/prometheus)
