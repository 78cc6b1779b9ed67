pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

hpcdiag_component(hpcdiag_symbols STATIC .)
target_link_libraries(hpcdiag_symbols PUBLIC hpcdiag_capture
                                      PRIVATE PkgConfig::LIBDW nlohmann_json::nlohmann_json)
