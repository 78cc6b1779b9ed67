if(HPCDIAG_PROBE)
  hpcdiag_unit_tests(probe_tests hpcdiag_probe_core hpcdiag_format ${CMAKE_DL_LIBS})
endif()
