hpcdiag_component(hpcdiag_reports STATIC .)
target_link_libraries(hpcdiag_reports PUBLIC hpcdiag_model PRIVATE nlohmann_json::nlohmann_json)

file(GLOB sections CONFIGURE_DEPENDS sections/*.cpp)
foreach(section IN LISTS sections)
  get_filename_component(name ${section} NAME_WE)
  string(APPEND section_declarations "Section ${name}_section();\n")
  string(APPEND section_calls "${name}_section(), ")
endforeach()
configure_file(section_list.cpp.in section_list.cpp @ONLY)

# The list is a dependency too, so that removing a file rebuilds the page.
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS html/*.html html/*.css html/*.js)
file(CONFIGURE OUTPUT page_files.txt CONTENT "${page_files}")
add_custom_command(
  OUTPUT page.cpp
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/embed_page.py page.cpp
  DEPENDS embed_page.py ${page_files} ${CMAKE_CURRENT_BINARY_DIR}/page_files.txt
  VERBATIM)

target_sources(hpcdiag_reports PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR}/page.cpp ${CMAKE_CURRENT_BINARY_DIR}/section_list.cpp)
