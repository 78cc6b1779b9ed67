// Takes libFuzzer's place in an ordinary build: the same inputs on every run, with no feedback.
//   hpcdiag-fuzz RUNS SEED_FILE...
// Each input is left in ./last-input before it is tried.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

#include "analyzers/capture/file.hpp"
#include "entry_points.hpp"

namespace {

size_t draw_below(size_t limit) {
  static std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat
  return random() % limit;
}

}  // namespace

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t /*most*/) {
  if (size == 0) return 0;
  if (draw_below(4) == 0) return draw_below(size);
  data[draw_below(size)] ^= 1U << draw_below(8);
  return size;
}

int main(int count, char** words) {
  constexpr size_t kRoomToGrow = 256;
  if (count < 3) {
    std::fputs("usage: hpcdiag-fuzz RUNS SEED_FILE...\n", stderr);
    return 2;
  }
  const size_t runs = std::strtoul(words[1], nullptr, 10);
  for (size_t run = 0; run < runs; ++run) {
    std::string input = hpcdiag::InputFile(words[2 + run % (count - 2)]).text();
    size_t size = input.size();
    input.resize(size + kRoomToGrow);
    auto* data = reinterpret_cast<uint8_t*>(input.data());
    for (size_t rounds = 1 + draw_below(3); rounds > 0; --rounds) {
      size = LLVMFuzzerCustomMutator(data, size, input.size(),
                                     static_cast<unsigned>(draw_below(UINT32_MAX)));
    }
    hpcdiag::replace_file("last-input", {input.data(), size});
    LLVMFuzzerTestOneInput(data, size);
  }
  std::printf("%zu reported, %zu refused\n", runs - hpcdiag::fuzz::refusals,
              hpcdiag::fuzz::refusals);
}
