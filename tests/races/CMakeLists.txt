# The probe's core, compiled again under ThreadSanitizer.
if(NOT HPCDIAG_PROBE)
  return()
endif()

hpcdiag_unit_tests(race_tests hpcdiag_format ${CMAKE_DL_LIBS})
get_target_property(core_sources hpcdiag_probe_core SOURCES)
target_sources(race_tests PRIVATE ${core_sources})
set_target_properties(race_tests PROPERTIES UNITY_BUILD OFF)
target_include_directories(race_tests PRIVATE
                           $<TARGET_PROPERTY:hpcdiag_probe_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(race_tests PRIVATE -fsanitize=thread -g1)
target_link_options(race_tests PRIVATE -fsanitize=thread LINKER:--wrap=syscall)
