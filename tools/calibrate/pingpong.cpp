// The two ranks of `hpcdiag calibrate`. It links no MPI, and loads the one that goes with its
// launcher.
//   hpcdiag-pingpong LIBRARY|FOLDER/...
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr int kLargestBytes = 4 << 20;
constexpr int kTrials = 7;
constexpr double kTrialSeconds = 0.01;
constexpr double kMostRounds = 1e6;

using Handle = uintptr_t;  // an address in Open MPI, an int in MPICH

[[noreturn]] void fail(const std::string& message) {
  std::printf("hpcdiag-error %s\n", message.c_str());
  std::exit(2);
}

std::vector<std::string> library_names() {
  const std::string open_mpi = "libmpi.so.40";
  if (std::getenv("OMPI_COMM_WORLD_RANK") != nullptr) return {open_mpi};
  std::vector<std::string> names = {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"};
  if (std::getenv("MPI_LOCALNRANKS") != nullptr) return names;  // MPICH's own launcher
  names.insert(std::getenv("PMIX_RANK") != nullptr ? names.begin() : names.end(), open_mpi);
  return names;
}

// A place is a library, or ends with a slash. After folders comes the loader's own search.
void* load_library(std::vector<std::string> places) {
  if (places.empty() || places.back().ends_with('/')) places.emplace_back();
  for (const std::string& place : places) {
    const bool is_folder = place.empty() || place.ends_with('/');
    for (const std::string& name : is_folder ? library_names() : std::vector<std::string>(1)) {
      if (void* library = dlopen((place + name).c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
    }
  }
  fail(std::string("no MPI library could be loaded (") + dlerror() +
       "). Load the MPI's module, or name its library with --library");
}

class Mpi {
 public:
  explicit Mpi(void* library) : library_(library) {
    if (void* world = dlsym(library, "ompi_mpi_comm_world")) {
      world_ = reinterpret_cast<Handle>(world);
      byte_ = reinterpret_cast<Handle>(dlsym(library, "ompi_mpi_byte"));
    }
  }

  template <class... Arguments>
  auto function(const char* name) const -> int (*)(Arguments...) {
    void* address = dlsym(library_, name);
    if (address == nullptr) fail(std::string("the library has no ") + name + ". Check --library");
    return reinterpret_cast<int (*)(Arguments...)>(address);
  }
  int ask_world(const char* name) const {
    int answer = 0;
    function<Handle, int*>(name)(world_, &answer);
    return answer;
  }
  std::string version() const {
    std::array<char, 16384> text{};
    int length = 0;
    function<char*, int*>("MPI_Get_library_version")(text.data(), &length);
    const std::string all = text.data();
    return all.substr(0, all.find('\n'));
  }
  void send(const void* data, int bytes, int peer) const {
    send_(data, bytes, byte_, peer, 0, world_);
  }
  void receive(void* data, int bytes, int peer) const {
    std::array<uint64_t, 4> status;
    receive_(data, bytes, byte_, peer, 0, world_, status.data());
  }

 private:
  void* library_;
  Handle world_ = 0x44000000;
  Handle byte_ = 0x4c00010d;
  int (*send_)(const void*, int, Handle, int, int,
               Handle) = function<const void*, int, Handle, int, int, Handle>("MPI_Send");
  int (*receive_)(void*, int, Handle, int, int, Handle,
                  void*) = function<void*, int, Handle, int, int, Handle, void*>("MPI_Recv");
};

// Rank 0 chooses the number of rounds, and only its time counts.
double one_way_seconds(const Mpi& mpi, int rank, void* buffer, int bytes, int rounds) {
  if (rank == 0) {
    mpi.send(&rounds, sizeof rounds, 1);
    mpi.receive(buffer, 0, 1);
  } else {
    mpi.receive(&rounds, sizeof rounds, 0);
    mpi.send(buffer, 0, 0);
  }
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < rounds; ++round) {
    if (rank == 0) mpi.send(buffer, bytes, 1);
    mpi.receive(buffer, bytes, 1 - rank);
    if (rank == 1) mpi.send(buffer, bytes, 0);
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / (2 * rounds);
}

// Each pass goes over all sizes, so that a moment's noise spoils no size's every trial. The second
// fastest counts: the fastest may be luck, as when two virtual processors happen to share a cache.
void measure(const Mpi& mpi, int rank) {
  void* buffer = std::aligned_alloc(4096, kLargestBytes);
  if (buffer == nullptr) fail("there is no memory for the messages");
  std::fill_n(static_cast<char*>(buffer), kLargestBytes, 1);
  std::vector<std::vector<double>> times;  // by size, rising; the first pass only warms up
  for (int trial = 0; trial <= kTrials; ++trial) {
    for (int power = 0; 1 << power <= kLargestBytes; ++power) {
      if (trial == 0) times.push_back({kTrialSeconds / 4});
      std::vector<double>& own = times[power];
      const double rounds = std::clamp(kTrialSeconds / (2 * own.front()), 1.0, kMostRounds);
      const double seconds =
          one_way_seconds(mpi, rank, buffer, 1 << power, static_cast<int>(rounds));
      if (trial <= 1) own.clear();
      own.insert(std::upper_bound(own.begin(), own.end(), seconds), seconds);
    }
  }
  std::free(buffer);
  for (size_t power = 0; rank == 0 && power < times.size(); ++power) {
    std::printf("hpcdiag-point %d %.4e\n", 1 << power, times[power][1]);
  }
}

}  // namespace

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const Mpi mpi(load_library({words + 1, words + count}));
  mpi.function<int*, char***>("MPI_Init")(nullptr, nullptr);
  const int rank = mpi.ask_world("MPI_Comm_rank");
  const int size = mpi.ask_world("MPI_Comm_size");
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  if (rank == 0) std::printf("hpcdiag-ranks %d\nhpcdiag-library %s\n", size, mpi.version().c_str());
  if (size == 2) {
    std::printf("hpcdiag-host %s\n", host.data());
    measure(mpi, rank);
  }
  return mpi.function<>("MPI_Finalize")();
}
