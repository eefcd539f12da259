file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
hpmon_layer(common ${sources})
target_link_libraries(common PUBLIC Threads::Threads m)
