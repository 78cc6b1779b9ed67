// Lets analyzers/framework/wire.hpp reach the data of a class that is no plain struct.
#pragma once

namespace hpcdiag {
class Wire;
}

// Goes in the class, and names its data members. It does not compile unless it has them all.
#define HPCDIAG_FIELDS(...)             \
  friend class ::hpcdiag::Wire;         \
  template <class Visitor>              \
  void visit_fields(Visitor& visitor) { \
    auto& [__VA_ARGS__] = *this;        \
    visitor(__VA_ARGS__);               \
  }
