// Buffers that do and do not fit their datatypes. A marked line must get that finding, and no other
// line any. The faulty calls only read, or receive short messages, so they do no harm.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <complex>
#include <cstddef>
#include <vector>

#define CASE [[gnu::noinline]] static void
#define TO_SELF 0, MPI_COMM_SELF

struct Particle {
  int id;
  double x, y, z;
};

double field[8];
static char bytes[1024];

static void broadcast(void* data, int count, MPI_Datatype type) {
  MPI_Bcast(data, count, type, TO_SELF);  // error type
}

CASE types() {
  long total = 0;
  MPI_Bcast(&total, 1, MPI_INT, TO_SELF);                 // error type
  MPI_Bcast(&total, 1, MPI_UNSIGNED_LONG_LONG, TO_SELF);  // warning type
  MPI_Bcast(&total, 1, MPI_LONG_LONG, TO_SELF);
  MPI_Bcast(field, 3, MPI_CHAR, TO_SELF);  // warning type
  MPI_Bcast(field, sizeof field, MPI_CHAR, TO_SELF);
  MPI_Bcast(field + 2, 2, MPI_FLOAT, TO_SELF);                    // error type
  MPI_Bcast(reinterpret_cast<int*>(field), 2, MPI_INT, TO_SELF);  // warning type
  MPI_Bcast(field, sizeof field, MPI_BYTE, TO_SELF);
  MPI_Bcast(field, 4, MPI_C_DOUBLE_COMPLEX, TO_SELF);
  MPI_Bcast(bytes, 4, MPI_DOUBLE, TO_SELF);
  std::complex<double> waves[2];
  MPI_Bcast(waves, 4, MPI_DOUBLE, TO_SELF);
  union {
    int whole;
    float real;
  } either{};
  MPI_Bcast(&either, 1, MPI_FLOAT, TO_SELF);
  float weights[4] = {};
  broadcast(weights, 4, MPI_INT);
  broadcast(weights, 4, MPI_FLOAT);
}

// These may share a slot in the frame.
CASE scopes() {
  {
    int counts[64] = {};
    MPI_Bcast(counts, 64, MPI_INT, TO_SELF);
  }
  {
    double sums[64] = {};
    MPI_Bcast(sums, 64, MPI_DOUBLE, TO_SELF);
    MPI_Bcast(sums, 64, MPI_INT, TO_SELF);  // error type
  }
}

static MPI_Datatype particle_type(MPI_Datatype coordinate, MPI_Aint x = offsetof(Particle, x),
                                  int coordinates = 3) {
  const int lengths[] = {1, coordinates};
  const MPI_Aint offsets[] = {offsetof(Particle, id), x};
  const MPI_Datatype members[] = {MPI_INT, coordinate};
  MPI_Datatype type;
  MPI_Type_create_struct(2, lengths, offsets, members, &type);
  MPI_Type_commit(&type);
  return type;
}

CASE structs() {
  Particle particles[2] = {};
  MPI_Datatype right = particle_type(MPI_DOUBLE);
  MPI_Datatype wrong = particle_type(MPI_FLOAT);
  MPI_Bcast(particles, 2, right, TO_SELF);
  MPI_Bcast(particles, 2, wrong, TO_SELF);  // error type
  MPI_Bcast(particles, 3, right, TO_SELF);  // error past-end
  MPI_Bcast(&particles[1].x, 3, MPI_DOUBLE, TO_SELF);
  MPI_Bcast(&particles[1].id, 3, MPI_INT, TO_SELF);  // warning type
  MPI_Bcast(particles, sizeof particles / sizeof(int), MPI_INT, TO_SELF);
  MPI_Type_free(&right);
  MPI_Type_free(&wrong);
  wrong = particle_type(MPI_DOUBLE, sizeof(int));
  MPI_Bcast(particles, 1, wrong, TO_SELF);  // error type
  MPI_Type_free(&wrong);
  wrong = particle_type(MPI_DOUBLE, offsetof(Particle, x), 4);
  MPI_Bcast(&particles[1], 1, wrong, TO_SELF);  // error past-end
  MPI_Type_free(&wrong);

  // One datatype for two separate variables.
  int id = 0;
  MPI_Aint offsets[2];
  MPI_Get_address(&id, &offsets[0]);
  MPI_Get_address(field, &offsets[1]);
  const int lengths[] = {1, 8};
  const MPI_Datatype members[] = {MPI_INT, MPI_DOUBLE};
  MPI_Type_create_struct(2, lengths, offsets, members, &right);
  MPI_Type_commit(&right);
  MPI_Bcast(MPI_BOTTOM, 1, right, TO_SELF);
  MPI_Type_free(&right);
}

struct Grid {
  [[gnu::noinline]] void share() {
    MPI_Bcast(cells.data(), 4, MPI_DOUBLE, TO_SELF);
    MPI_Bcast(cells.data(), 4, MPI_FLOAT, TO_SELF);    // error type
    MPI_Bcast(&cells[1], 4, MPI_DOUBLE, TO_SELF);      // error past-end
    MPI_Bcast((void*)rows[0], 1, MPI_FLOAT, TO_SELF);  // error type
    MPI_Bcast(&rows[0], 2, MPI_INT, TO_SELF);          // error type
    MPI_Bcast(&rows[0][1], 1, MPI_INT, TO_SELF);
  }

  std::vector<double> cells = std::vector<double>(4);
  int* rows[1] = {new int[4]()};
};

CASE counts(int rank) {
  int few[4] = {};
  MPI_Bcast(few, 5, MPI_INT, TO_SELF);                                            // error past-end
  for (int at = 0; at <= 7; ++at) MPI_Bcast(&field[at], 2, MPI_DOUBLE, TO_SELF);  // error past-end
  MPI_Request request;
  MPI_Irecv(few, 1000, MPI_INT, 0, 0, MPI_COMM_SELF, &request);  // warning past-end
  MPI_Send(bytes, 4, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Scatter(few, 4, MPI_INT, bytes, 4, MPI_INT, 0, MPI_COMM_WORLD);  // error past-end
  MPI_Gather(few, 4, MPI_INT, rank == 0 ? bytes : static_cast<void*>(field), 4, MPI_INT, 0,
             MPI_COMM_WORLD);
}

CASE lent_memory() {
  void* detached = nullptr;
  int size = 0;
  MPI_Buffer_attach(bytes, sizeof bytes);
  MPI_Buffer_detach(&detached, &size);
  MPI_Buffer_attach(bytes, 2 * sizeof bytes);  // warning past-end
  MPI_Buffer_detach(&detached, &size);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  types();
  scopes();
  structs();
  Grid().share();
  counts(rank);
  lent_memory();
  MPI_Finalize();
}
