hpcdiag_collector(hpcdiag_probe_mpi .)
# Wide loads of what was just stored in parts stall, and cost more than they save.
target_compile_options(hpcdiag_probe_mpi PRIVATE -fno-tree-slp-vectorize)

set(generator ${PROJECT_SOURCE_DIR}/tools/generators/mpi_wrappers.py)
set(generated
  ${CMAKE_CURRENT_BINARY_DIR}/plain_entry_points.cpp ${CMAKE_CURRENT_BINARY_DIR}/hot_entry_points.cpp)
add_custom_command(OUTPUT ${generated}
  COMMAND Python3::Interpreter ${generator} ${CMAKE_CURRENT_SOURCE_DIR}/calls.txt ${generated}
  DEPENDS ${generator} calls.txt
  VERBATIM)
target_sources(hpcdiag_probe_mpi PRIVATE ${generated})
