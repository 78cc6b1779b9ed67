// Reads a call's arguments the same way in C, which passes values, and Fortran, which passes
// addresses and has handles of its own.
#pragma once

#include "libprobe/mpi/abi.hpp"

namespace hpcdiag::probe::mpi {

// Passed by value: with its address never taken, a hot call's constant `spec` folds away.
class Arguments {
 public:
  Arguments(const Entry& entry, Word* words)
      : spec(*entry.spec), words_(words), fortran_(entry.fortran()), large_(entry.large) {}

  bool fortran() const { return fortran_; }

  template <class T = void>
  T* address(Position position) const {
    return reinterpret_cast<T*>(words_[position]);
  }
  void replace(Position position, void* address) const {
    words_[position] = reinterpret_cast<Word>(address);
  }

  int integer(Position position) const {
    return fortran_ ? *address<int>(position) : static_cast<int>(words_[position]);
  }

  int64_t count(Position position) const {
    if (!large_) return integer(position);
    return fortran_ ? *address<int64_t>(position) : static_cast<int64_t>(words_[position]);
  }

  int64_t count_in_array(Position position, int element) const {
    return large_ ? address<int64_t>(position)[element] : address<int>(position)[element];
  }

  // A handle that C passes by value.
  Handle handle(ObjectKind kind, Position position) const {
    if (fortran_) return handle_at(kind, address(position));
    return abi[kind].is_address ? words_[position] : static_cast<uint32_t>(words_[position]);
  }

  // The job's variable for a handle that is passed by address, or for one in an array.
  const void* variable(ObjectKind kind, Position position, size_t element = 0) const {
    return address<char>(position) + element * (is_wide(kind) ? sizeof(Handle) : sizeof(int));
  }

  Handle handle_at(ObjectKind kind, const void* variable) const {
    if (is_wide(kind)) return *static_cast<const Handle*>(variable);
    const int value = *static_cast<const int*>(variable);
    const auto convert = abi[kind].from_fortran;
    return convert != nullptr ? convert(value) : static_cast<uint32_t>(value);
  }

  bool is_null_request(const void* variable) const {
    const HandleType& type = abi[ObjectKind::kRequest];
    return is_wide(ObjectKind::kRequest) ? *static_cast<const Handle*>(variable) == type.null
                                         : *static_cast<const int*>(variable) == type.fortran_null;
  }

  bool is_proc_null(Position rank) const {
    return rank != kAbsent && integer(rank) == abi.proc_null;
  }

  const CallSpec& spec;

 private:
  bool is_wide(ObjectKind kind) const { return !fortran_ && abi[kind].is_address; }

  Word* words_;
  bool fortran_;
  bool large_;
};

}  // namespace hpcdiag::probe::mpi
