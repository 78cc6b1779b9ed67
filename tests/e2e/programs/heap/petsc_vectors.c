// Each step makes two work vectors, and destroys only one.
#include <petscvec.h>
#include <unistd.h>

int main(int argc, char** argv) {
  Vec state, scratch, residual;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(VecCreateMPI(PETSC_COMM_WORLD, 2000, PETSC_DETERMINE, &state));
  for (int step = 0; step < 100; ++step) {
    for (int stage = 0; stage < 5; ++stage) {
      PetscCall(VecDuplicate(state, &scratch));
      PetscCall(VecDestroy(&scratch));
    }
    PetscCall(VecDuplicate(state, &residual));  // forgotten
    PetscCall(VecAXPY(state, 1, residual));
    if (argc > 1) PetscCall(VecDestroy(&residual));
    usleep(10000);
  }
  PetscCall(VecDestroy(&state));
  return PetscFinalize();
}
