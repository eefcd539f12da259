pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
hpmon_layer(exporters csv.c json.c line_protocol.c marker_file.c prometheus.c remote_write.c
  report.c table.c table_grid.c timeline.c wire_text.c xml.c)
target_link_libraries(exporters PUBLIC common PRIVATE PkgConfig::JANSSON m)

# Apart, so that the one-shot tool links neither of these libraries.
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET gnutls>=3.6)
hpmon_layer(exporters_net gzip.c clustercockpit.c)
target_link_libraries(exporters_net PUBLIC exporters PRIVATE PkgConfig::GNUTLS
  PkgConfig::MICROHTTPD PkgConfig::CURL)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
target_link_libraries(exporters_net PRIVATE PkgConfig::ZLIB)

hpmon_embed(page_files http/page)
target_sources(exporters_net PRIVATE http/access.c http/clients.c http/daemon.c http/listener.c
  http/local_users.c http/page_data.c http/pages.c http/peer.c http/server.c
  ${CMAKE_CURRENT_BINARY_DIR}/page_files.c)

target_sources(exporters_net PRIVATE push/backlog.c push/client.c push/delivery.c push/format.c
  push/line_formats.c push/policy.c push/secret.c push/settings.c push/sink.c push/spool.c
  push/spool_format.c push/spool_label.c push/roster.c push/partial_write.c)

find_library(SNAPPY_LIBRARY snappy) # only some distributions add a file for pkg-config
target_sources(exporters_net PRIVATE push/remote_write_format.c)
target_link_libraries(exporters_net PRIVATE ${SNAPPY_LIBRARY})
