install(DIRECTORY dashboards provisioning DESTINATION ${CMAKE_INSTALL_DATADIR}/hpmon/grafana)
