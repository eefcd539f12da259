# cmake -DFOLDER=... -DOUTPUT=... -P embed.cmake
# Writes the table of groups/catalogue.h from every file under FOLDER.
file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/*)
list(SORT paths)
set(code "#include \"groups/catalogue.h\"\n\nconst struct built_in_file built_in_files[] = {\n")
foreach(path IN LISTS paths)
  file(READ ${FOLDER}/${path} text)
  string(REGEX REPLACE "([\\\\\"?])" "\\\\\\1" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(APPEND code "{ \"${path}\",\n\"${text}\" },\n")
endforeach()
file(WRITE ${OUTPUT} "${code}{ NULL, NULL },\n};\n")
