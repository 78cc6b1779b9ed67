# find_package(hpcdiag) gives the targets hpcdiag::hpcdiag (the command) and hpcdiag::regions (the
# region headers), and the function hpcdiag_add_test().
cmake_policy(VERSION 3.19)  # lets a test's name hold spaces
get_filename_component(hpcdiag_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET hpcdiag::hpcdiag)
  add_executable(hpcdiag::hpcdiag IMPORTED)
  set_target_properties(hpcdiag::hpcdiag PROPERTIES
                        IMPORTED_LOCATION "${hpcdiag_PREFIX}/bin/hpcdiag")
  add_library(hpcdiag::regions INTERFACE IMPORTED)
  set_target_properties(hpcdiag::regions PROPERTIES
                        INTERFACE_INCLUDE_DIRECTORIES "${hpcdiag_PREFIX}/include"
                        INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
endif()

# hpcdiag_add_test(NAME <name> COMMAND <word>... [VERIFY] [FAIL_ON <item>...] [BASELINE <file>]
#                  [CONFIG <file>] [OPTIONS <option of run>...] [WORKING_DIRECTORY <folder>])
#
# Adds a test that fails if the command does, or if `hpcdiag check` would. A word that names an
# executable target stands for its file. The capture is hpcdiag-captures/<test> under the top build
# folder. CONFIG defaults to the hpcdiag.toml of the project's source folder, if it has one.
function(hpcdiag_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "VERIFY" "NAME;BASELINE;CONFIG;WORKING_DIRECTORY"
                        "COMMAND;FAIL_ON;OPTIONS")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Call it as hpcdiag_add_test(NAME <name> COMMAND <word>... [FAIL_ON ...])")
  endif()

  set(options --check ${arg_OPTIONS})
  if(arg_VERIFY)
    list(APPEND options --verify)
  endif()
  foreach(item IN LISTS arg_FAIL_ON)
    list(APPEND options --fail-on "${item}")
  endforeach()
  if(NOT DEFINED arg_CONFIG AND EXISTS "${PROJECT_SOURCE_DIR}/hpcdiag.toml")
    set(arg_CONFIG "${PROJECT_SOURCE_DIR}/hpcdiag.toml")
  endif()
  foreach(setting IN ITEMS BASELINE CONFIG)
    if(DEFINED arg_${setting})
      get_filename_component(file "${arg_${setting}}" ABSOLUTE)
      string(TOLOWER "--${setting}" option)
      list(APPEND options ${option} "${file}")
    endif()
  endforeach()

  set(command "")
  foreach(word IN LISTS arg_COMMAND)
    if(TARGET "${word}")
      get_target_property(type "${word}" TYPE)
      if(type STREQUAL "EXECUTABLE")
        set(word "$<TARGET_FILE:${word}>")
      endif()
    endif()
    string(REPLACE ";" "$<SEMICOLON>" word "${word}")
    list(APPEND command "${word}")
  endforeach()

  # Tests in different folders may share a name, and a name may hold anything.
  string(MAKE_C_IDENTIFIER "${arg_NAME}" capture)
  string(MD5 digest "${CMAKE_CURRENT_BINARY_DIR}/${arg_NAME}")
  string(SUBSTRING ${digest} 0 6 digest)
  set(capture "${CMAKE_BINARY_DIR}/hpcdiag-captures/${capture}-${digest}")
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  # `run` refuses the folder of the test's last run.
  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
           COMMAND sh -c "rm -rf \"$0\" && exec \"$@\"" "${capture}"
                   $<TARGET_FILE:hpcdiag::hpcdiag> run -o "${capture}" ${options} -- ${command})
endfunction()
