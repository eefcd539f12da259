# bin/nvml/libnvidia-ml.so.1, and in bin/nvml-old one without the calls of recent drivers.
foreach(name nvml nvml-old)
  add_library(stand_in_${name} SHARED calls.c facts.c)
  target_include_directories(stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR}/collectors/gpu)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
endforeach()
target_compile_definitions(stand_in_nvml-old PRIVATE OLD_DRIVER)
add_custom_target(stand_in DEPENDS stand_in_nvml stand_in_nvml-old)
