cmake_minimum_required(VERSION 3.16)
project(hpmon VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(HPMON_STRICT "Treat warnings as errors" OFF)
set(HPMON_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE HPMON_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
  -Wundef -Wvla -Wwrite-strings -Wpointer-arith -Wno-missing-field-initializers)
if(HPMON_STRICT)
  add_compile_options(-Werror)
endif()

include(GNUInstallDirs)
include(cmake/layers.cmake)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(LIKWID_PREFIX lib/hpmon/likwid)

# These are preloaded into programs of any kind, so they come before the sanitizers' flags.
add_subdirectory(perfctr/preload)
if(BUILD_TESTING AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(tests/rigs/simnode)
endif()
if(HPMON_SANITIZE)
  add_compile_options(-fsanitize=${HPMON_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HPMON_SANITIZE})
endif()

add_subdirectory(common)
add_subdirectory(collectors)
add_subdirectory(groups)
add_subdirectory(config)
add_subdirectory(exporters)
add_subdirectory(agent)
add_subdirectory(perfctr)
add_subdirectory(perfctr/likwid)
add_subdirectory(packaging/completions)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
