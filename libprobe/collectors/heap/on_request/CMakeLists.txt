# The whole probe once more, with what is too intrusive for every job: a wrapper of operator new
# comes before the one that a library loaded by dlopen defines for itself. `--heap` and `--verify`
# preload this library in the other's place.
hpcdiag_component(hpcdiag_probe_heap_on_request OBJECT .)
target_link_libraries(hpcdiag_probe_heap_on_request PUBLIC hpcdiag_probe_heap)

add_library(hpcdiag_heap MODULE)
set_target_properties(hpcdiag_heap PROPERTIES OUTPUT_NAME hpcdiag-heap)
target_link_libraries(hpcdiag_heap PRIVATE hpcdiag_probe_parts hpcdiag_probe_heap_on_request)
hpcdiag_job_library(hpcdiag_heap)
