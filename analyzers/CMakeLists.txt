file(GLOB rule_sources CONFIGURE_DEPENDS rules/*/*.cpp)
list(FILTER rule_sources EXCLUDE REGEX "/rules/shared/[^/]*$")

# In the order of the layers: each may include only what its CMakeLists.txt links, from those before.
foreach(layer model capture symbols edits import launch framework studies rules engine policy)
  add_subdirectory(${layer})
endforeach()
