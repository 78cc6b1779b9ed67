hpcdiag_collector(hpcdiag_probe_mpi .)

set(generator ${PROJECT_SOURCE_DIR}/tools/generators/mpi_wrappers.py)
add_custom_command(OUTPUT entry_points.cpp
  COMMAND Python3::Interpreter ${generator} ${CMAKE_CURRENT_SOURCE_DIR}/calls.txt entry_points.cpp
  DEPENDS ${generator} calls.txt
  VERBATIM)
target_sources(hpcdiag_probe_mpi PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/entry_points.cpp)
