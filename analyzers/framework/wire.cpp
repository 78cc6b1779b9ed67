#include "analyzers/framework/wire.hpp"

#include <stdexcept>

namespace hpcdiag {

void Wire::carry_bytes(void* data, size_t size) {
  if (!unpacking_) {
    bytes_.append(static_cast<const char*>(data), size);
  } else if (bytes_.copy(static_cast<char*>(data), size, read_) == size) {
    read_ += size;
  } else {
    throw std::runtime_error("the ranks run different builds of hpcdiag. Give all the same one");
  }
}

size_t Wire::carry_size(size_t size) {
  carry_bytes(&size, sizeof size);
  return size;
}

void Wire::carry(std::string& text) {
  text.resize(carry_size(text.size()));
  carry_bytes(text.data(), text.size());
}

}  // namespace hpcdiag
