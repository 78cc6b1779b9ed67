// Each step makes work vectors, and forgets two: a duplicate, and one that is set up line by line.
#include <petscvec.h>
#include <unistd.h>

int main(int argc, char** argv) {
  Vec state, scratch, residual, source;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(VecCreateMPI(PETSC_COMM_WORLD, 2000, PETSC_DETERMINE, &state));
  for (int step = 0; step < 200; ++step) {
    for (int stage = 0; stage < 5; ++stage) {
      PetscCall(VecDuplicate(state, &scratch));
      PetscCall(VecDestroy(&scratch));
    }
    PetscCall(VecDuplicate(state, &residual));        // forgotten duplicate
    PetscCall(VecCreate(PETSC_COMM_WORLD, &source));  // forgotten new one
    PetscCall(VecSetSizes(source, 2000, PETSC_DETERMINE));
    PetscCall(VecSetFromOptions(source));
    PetscCall(VecAXPY(state, 1, residual));
    if (argc > 1) PetscCall(VecDestroy(&residual));
    if (argc > 1) PetscCall(VecDestroy(&source));
    usleep(5000);
  }
  PetscCall(VecDestroy(&state));
  return PetscFinalize();
}
