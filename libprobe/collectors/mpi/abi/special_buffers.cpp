#include "libprobe/collectors/mpi/abi/special_buffers.hpp"

#include <algorithm>
#include <atomic>

#include "libprobe/loader/lookup_scope.hpp"

namespace hpcdiag::probe::mpi {
namespace {

struct FortranConstant {
  const char* bottom;
  const char* in_place;
  size_t in_place_offset = 0;
};

// Open MPI's, as each compiler spells them; then MPICH's common block, and its mpi_f08.
constexpr auto kFortranConstants = std::to_array<FortranConstant>({
    {"mpi_fortran_bottom_", "mpi_fortran_in_place_"},
    {"mpi_fortran_bottom", "mpi_fortran_in_place"},
    {"mpi_fortran_bottom__", "mpi_fortran_in_place__"},
    {"mpipriv1_", "mpipriv1_", sizeof(int)},
    {"MPIR_F08_MPI_BOTTOM", "MPIR_F08_MPI_IN_PLACE"},
});

using Addresses = std::array<std::atomic<Word>, kFortranConstants.size()>;
Addresses fortran_bottom{};
Addresses fortran_in_place{};
// Newer versions of MPICH have other common blocks, whose addresses they keep in these.
std::atomic<const Word*> mpichs_bottom{nullptr};
std::atomic<const Word*> mpichs_in_place{nullptr};
std::atomic<bool> has_looked{false};

void find_fortran_constants() {
  if (has_looked.load(std::memory_order_acquire)) return;
  const InsideProbe inside;
  for (size_t at = 0; at < kFortranConstants.size(); ++at) {
    const FortranConstant& names = kFortranConstants[at];
    const auto in_place = reinterpret_cast<Word>(job_symbol(names.in_place));
    if (in_place == 0) continue;
    fortran_in_place[at] = in_place + names.in_place_offset;
    fortran_bottom[at] = reinterpret_cast<Word>(job_symbol(names.bottom));
  }
  mpichs_bottom = static_cast<const Word*>(job_symbol("MPIR_F_MPI_BOTTOM"));
  mpichs_in_place = static_cast<const Word*>(job_symbol("MPIR_F_MPI_IN_PLACE"));
  has_looked = true;
}

bool is_among(Word address, const Addresses& addresses, const Word* further) {
  return std::ranges::any_of(addresses, [address](Word each) { return each == address; }) ||
         (further != nullptr && *further == address);
}

}  // namespace

BufferAddress buffer_address(Arguments arguments, Position position) {
  const Word address = arguments.buffer(position);
  if (!arguments.fortran() || address == 0)
    return {address, address == (abi.name == format::MpiAbi::kMpich ? UINTPTR_MAX : 1)};
  find_fortran_constants();
  if (is_among(address, fortran_bottom, mpichs_bottom)) return {};
  return {address, is_among(address, fortran_in_place, mpichs_in_place)};
}

Word in_place_address(Arguments arguments) {
  if (!arguments.fortran()) return abi.name == format::MpiAbi::kMpich ? UINTPTR_MAX : 1;
  find_fortran_constants();
  if (arguments.entry().descriptors) return fortran_in_place.back();
  if (const Word* kept = mpichs_in_place) return *kept;
  Word only = 0;
  for (const Word address : fortran_in_place) {
    if (address != 0 && only != 0 && address != only) return 0;
    if (address != 0) only = address;
  }
  return only;
}

bool recognizes_in_place(Arguments arguments) {
  if (!arguments.fortran()) return true;
  find_fortran_constants();
  if (arguments.entry().descriptors) return fortran_in_place.back() != 0;
  const Word* kept = mpichs_in_place;
  if (kept != nullptr) return *kept != 0;
  return abi.name == format::MpiAbi::kOpenMpi &&
         std::ranges::any_of(fortran_in_place, [](Word address) { return address != 0; });
}

}  // namespace hpcdiag::probe::mpi
