// usage: live_requests distinct|shared COUNT
//
// Holds COUNT requests at once, completes them, and prints the peak RSS in bytes. Receives each get
// a handle of their own; sends to MPI_PROC_NULL all share one.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long peak_resident_bytes(void) {
  char line[256];
  long kib = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kib);
  fclose(status);
  return kib * 1024;
}

int main(int argc, char** argv) {
  const int shared = strcmp(argv[1], "shared") == 0;
  const int count = atoi(argv[2]);
  MPI_Request* requests = malloc(count * sizeof *requests);
  MPI_Init(&argc, &argv);
  for (int i = 0; i < count; ++i) {
    if (shared) {
      MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[i]);
    } else {
      MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
  }
  usleep(100000);  // Lets the sampler thread run too.
  for (int i = 0; i < count; ++i) {
    if (!shared) MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    MPI_Waitall(1, &requests[i], MPI_STATUSES_IGNORE);
  }
  printf("%ld\n", peak_resident_bytes());
  free(requests);
  MPI_Finalize();
  return 0;
}
