# hpmon_embed(TABLE FOLDER) generates TABLE.c in the current build folder. It defines the array
# TABLE of struct built_in_file, from every text file under FOLDER, and its length TABLE_count. The
# build runs this same file as a script to write it.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(hpmon_embed table folder)
    set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*)
    add_custom_command(OUTPUT ${table}.c
      COMMAND ${CMAKE_COMMAND} -DTABLE=${table} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder}
        -P ${script}
      DEPENDS ${files} ${script})
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${table}.c
      PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  endfunction()
  return()
endif()

file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/*)
list(SORT paths)
set(code "#include \"common/built_in_file.h\"\n\nconst struct built_in_file ${TABLE}[] = {\n")
foreach(path IN LISTS paths)
  file(READ ${FOLDER}/${path} text)
  string(REGEX REPLACE "([\\\\\"?])" "\\\\\\1" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(APPEND code "{ \"${path}\",\n\"${text}\" },\n")
endforeach()
list(LENGTH paths count)
file(WRITE ${TABLE}.c "${code}{ NULL, NULL },\n};\nconst size_t ${TABLE}_count = ${count};\n")
