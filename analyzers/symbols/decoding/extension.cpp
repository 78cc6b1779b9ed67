#include "analyzers/symbols/decoding/extension.hpp"

#include <Zydis/Zydis.h>

#include "analyzers/model/matching.hpp"

namespace hpcdiag::decoding {

std::optional<NeededExtension> needed_extension(std::string_view bytes) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  if (bytes.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(),
                                                                   bytes.size(), &decoded))) {
    return std::nullopt;
  }
  NeededExtension needed{ZydisMnemonicGetString(decoded.mnemonic), ""};
  if (is_one_of(ZydisISAExtGetString(decoded.meta.isa_ext),
                {"BASE", "LONGMODE", "X87", "MMX", "SSE", "SSE2"})) {
    return needed;
  }
  // The set's name ends in the operands' size, as in AVX512F_512.
  std::string_view set = ZydisISASetGetString(decoded.meta.isa_set);
  for (const std::string_view size : {"_128", "_128N", "_256", "_512", "_SCALAR", "_KOP"}) {
    if (set.ends_with(size)) set.remove_suffix(size.size());
  }
  needed.extension = set;
  return needed;
}

}  // namespace hpcdiag::decoding
