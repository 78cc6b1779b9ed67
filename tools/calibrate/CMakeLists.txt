if(NOT HPCDIAG_PROBE)
  return()
endif()

add_executable(hpcdiag-pingpong pingpong.cpp)
hpcdiag_warnings(hpcdiag-pingpong)
target_link_libraries(hpcdiag-pingpong PRIVATE hpcdiag_loaded_mpi)
target_link_options(hpcdiag-pingpong PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections)
set_target_properties(hpcdiag-pingpong PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS hpcdiag-pingpong RUNTIME DESTINATION lib/hpcdiag)
