hpcdiag_collector(hpcdiag_probe_profile .)
target_link_libraries(hpcdiag_probe_profile PRIVATE hpcdiag_probe_mpi)

# A libgcc built for glibc 2.35 or later finds unwind tables without the loader's lock.
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckSourceRuns)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-libgcc)
  check_source_runs(CXX [[
    extern "C" void* _Unwind_Find_FDE(void*, void*);
    extern "C" int dl_iterate_phdr(void*, void*) { return 0; }
    void known() { throw 1; }
    int main() { void* bases[3]; return _Unwind_Find_FDE((char*)known + 1, bases) == nullptr; }
  ]] HPCDIAG_LOCK_FREE_UNWINDING)
endif()
target_compile_definitions(hpcdiag_probe_profile PRIVATE
  HPCDIAG_LOCK_FREE_UNWINDING=$<BOOL:${HPCDIAG_LOCK_FREE_UNWINDING}>)
