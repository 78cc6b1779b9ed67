// Serial stand-ins for MPI, as sequential MUMPS has. With -DSOLVER, a library that calls them; with
// -DFRONT, one that only links the two.
int MPI_Init(int* argc, char*** argv);
double mpi_wtime_(void);
void mpi_allreduce_(const int* in, int* out, const int* count, const int* type, const int* op,
                    const int* comm, int* error);
int mpi_bcast_(int* data, const int* count, const int* type, const int* root, const int* comm,
               int* error);

#if defined(SOLVER)
static const int kInvalid = 77777, kOne = 1;  // the stubs' handles mean nothing to a real MPI

int solve(void) {
  int in = 42, out = 0, error, size = 1;
  MPI_Init(0, 0);
#ifdef ASKS_TIME  // which hpcdiag does not wrap
  size = mpi_wtime_();
#endif
  for (int step = 0; step < 20; ++step)
    mpi_allreduce_(&in, &out, &kOne, &kInvalid, &kInvalid, &kInvalid, &error);
  return out * size;
}

int tail_call(void) {
  static int data, error;
  return mpi_bcast_(&data, &kOne, &kInvalid, &kInvalid, &kInvalid, &error);
}
#elif !defined(FRONT)
#ifndef FORTRAN_ONLY
int MPI_Init(int* argc, char*** argv) {
  return 0;
}
#endif

double mpi_wtime_(void) {
  return 1;
}

void mpi_allreduce_(const int* in, int* out, const int* count, const int* type, const int* op,
                    const int* comm, int* error) {
  *out = *in + OFFSET;
}

int mpi_bcast_(int* data, const int* count, const int* type, const int* root, const int* comm,
               int* error) {
  return 7;
}
#endif
