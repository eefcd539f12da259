add_library(simnode_shim MODULE shim.c)
set_target_properties(simnode_shim PROPERTIES OUTPUT_NAME simnode COMPILE_OPTIONS -w)
target_link_libraries(simnode_shim PRIVATE ${CMAKE_DL_LIBS} pthread)
