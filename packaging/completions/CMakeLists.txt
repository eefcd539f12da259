# bash-completion loads the file that is named after the command.
set(folder ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES hpmon.sh DESTINATION ${folder} RENAME hpmon)
install(FILES hpmon-perfctr.sh DESTINATION ${folder} RENAME hpmon-perfctr)
# Under the compatible prefix, so as not to collide with an installed LIKWID. bash-completion looks
# in the share folder beside the command's bin.
install(FILES hpmon-perfctr.sh DESTINATION ${LIKWID_PREFIX}/share/bash-completion/completions
  RENAME likwid-perfctr)
