# The library that x86vm preloads into QEMU. The rig compiles its own copy; this one is for the
# warnings and the linters.
add_library(x86vm_shim MODULE
    shim/counters.c
    shim/devices.c
    shim/divert.c
    shim/instructions.c
    shim/registers.c
    shim/start.c
    shim/topdown.c)
