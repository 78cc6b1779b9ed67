# The one program that links hwloc and PAPI, so that neither enters the job's processes.
add_executable(hpcdiag-host main.cpp)
hpcdiag_warnings(hpcdiag-host)
target_link_libraries(hpcdiag-host PRIVATE hpcdiag_format)
target_link_options(hpcdiag-host PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(hpcdiag-host PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS hpcdiag-host RUNTIME DESTINATION lib/hpcdiag)

pkg_check_modules(hwloc IMPORTED_TARGET hwloc>=2.1)
if(hwloc_FOUND)
  target_compile_definitions(hpcdiag-host PRIVATE HPCDIAG_HWLOC)
  target_link_libraries(hpcdiag-host PRIVATE PkgConfig::hwloc)
endif()

pkg_check_modules(papi IMPORTED_TARGET papi)
find_path(PFM_INCLUDE_DIR perfmon/pfmlib.h HINTS ${papi_INCLUDE_DIRS})
find_library(PFM_LIBRARY pfm HINTS ${papi_LIBRARY_DIRS})
if(papi_FOUND AND PFM_INCLUDE_DIR AND PFM_LIBRARY)
  target_compile_definitions(hpcdiag-host PRIVATE HPCDIAG_PAPI)
  target_include_directories(hpcdiag-host PRIVATE ${PFM_INCLUDE_DIR})
  target_link_libraries(hpcdiag-host PRIVATE PkgConfig::papi ${PFM_LIBRARY})
endif()
