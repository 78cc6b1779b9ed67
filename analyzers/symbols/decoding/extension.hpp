// What an instruction asks of the processor.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hpcdiag::decoding {

struct NeededExtension {
  std::string mnemonic;
  std::string extension;  // "AVX512F"; empty if every x86-64 processor has the instruction
};

// Nothing if the bytes are no x86-64 instruction.
std::optional<NeededExtension> needed_extension(std::string_view bytes);

}  // namespace hpcdiag::decoding
