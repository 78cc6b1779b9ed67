// Uses PAPI and hwloc itself, and says whether it found them untouched.
#include <hwloc.h>
#include <papi.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  usleep(300000);
  const int untouched = PAPI_is_initialized() == PAPI_NOT_INITED;
  const int started = PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT;
  hwloc_topology_t topology;
  hwloc_topology_init(&topology);
  printf("%d %d %d\n", untouched, started, hwloc_topology_load(topology));
  PAPI_shutdown();
}
