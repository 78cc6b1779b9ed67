hpcdiag_component(hpcdiag_format INTERFACE format)

# The part of the probe that the command must agree with.
hpcdiag_component(hpcdiag_core_headers INTERFACE core)
add_library(hpcdiag_node STATIC core/node_folder.cpp core/step.cpp core/system.cpp)
target_link_libraries(hpcdiag_node PUBLIC hpcdiag_core_headers hpcdiag_format)
set_target_properties(hpcdiag_node PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(NOT HPCDIAG_PROBE)
  return()
endif()

set(CMAKE_UNITY_BUILD OFF)  # its files have few headers to share
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# No C++ runtime is needed, but the job's exceptions and our own stacks unwind through wrappers.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>"
  -fasynchronous-unwind-tables)

# hpcdiag_job_library(<target>): how a library that enters the job's process is linked and installed.
function(hpcdiag_job_library target)
  set(exports ${PROJECT_SOURCE_DIR}/libprobe/exports.map)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--exclude-libs,ALL LINKER:--version-script,${exports} LINKER:--as-needed
    LINKER:--no-undefined LINKER:-z,now LINKER:-z,nodelete)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  install(TARGETS ${target} LIBRARY DESTINATION lib/hpcdiag)
endfunction()

# hpcdiag_collector(<target> <folder>): a part of the preloaded library.
function(hpcdiag_collector target folder)
  hpcdiag_component(${target} OBJECT ${folder})
  target_link_libraries(${target} PUBLIC hpcdiag_probe_core)
  target_link_libraries(hpcdiag_probe_parts INTERFACE ${target} $<TARGET_OBJECTS:${target}>)
endfunction()

hpcdiag_component(hpcdiag_probe_core OBJECT core)
target_link_libraries(hpcdiag_probe_core PUBLIC hpcdiag_format)

add_library(hpcdiag_probe_parts INTERFACE)
target_link_libraries(hpcdiag_probe_parts INTERFACE hpcdiag_probe_core)
hpcdiag_add_subdirectories()

add_library(hpcdiag_probe MODULE $<TARGET_OBJECTS:hpcdiag_probe_core>)
set_target_properties(hpcdiag_probe PROPERTIES OUTPUT_NAME hpcdiag)
target_link_libraries(hpcdiag_probe PRIVATE hpcdiag_probe_parts)
hpcdiag_job_library(hpcdiag_probe)
