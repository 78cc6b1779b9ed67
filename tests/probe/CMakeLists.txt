if(HPCDIAG_PROBE)
  hpcdiag_unit_tests(probe_tests hpcdiag_probe_core hpcdiag_format ${CMAKE_DL_LIBS})
  target_include_directories(probe_tests PRIVATE ${PROJECT_BINARY_DIR}/include/hpcdiag_probe_mpi)
  target_sources(probe_tests PRIVATE
    "$<FILTER:$<TARGET_OBJECTS:hpcdiag_probe_mpi>,INCLUDE,/(live_objects|copied_handles|pending|signature|blocks).cpp>")
endif()
