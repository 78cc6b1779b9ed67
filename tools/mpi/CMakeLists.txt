hpcdiag_component(hpcdiag_loaded_mpi STATIC .)
target_link_libraries(hpcdiag_loaded_mpi PUBLIC ${CMAKE_DL_LIBS})
