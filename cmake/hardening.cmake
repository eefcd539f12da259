# Hardens everything that is built, with those flags that the toolchain accepts.
include(CheckCSourceCompiles)
include(CheckPIESupported)
include(CMakePushCheckState)

# Without this, CMAKE_POSITION_INDEPENDENT_CODE does not reach the linker.
check_pie_supported()

function(hpmon_harden kind flag)
  string(MAKE_C_IDENTIFIER "HPMON_HAS${flag}" accepted)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_FLAGS "-Werror ${flag}")
  check_c_source_compiles("int main(void) { return 0; }" ${accepted})
  cmake_pop_check_state()
  if(${accepted} AND kind STREQUAL LINK)
    add_link_options(${flag})
  elseif(${accepted})
    add_compile_options(${flag})
  endif()
endfunction()

hpmon_harden(COMPILE -fstack-protector-strong)
hpmon_harden(COMPILE -fstack-clash-protection)
hpmon_harden(LINK -Wl,-z,relro,-z,now,-z,noexecstack)

# Fortified calls need the optimiser and bypass the sanitizers. A packager's own level stands.
if(CMAKE_BUILD_TYPE MATCHES Rel AND NOT HPMON_SANITIZE AND NOT CMAKE_C_FLAGS MATCHES _FORTIFY_SOURCE)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
