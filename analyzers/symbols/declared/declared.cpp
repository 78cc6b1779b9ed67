#include "analyzers/symbols/declared/declared.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analyzers/symbols/binary.hpp"
#include "analyzers/symbols/declared/call_text.hpp"
#include "analyzers/symbols/declared/expressions.hpp"
#include "analyzers/symbols/source_text.hpp"
#include "analyzers/symbols/symbols.hpp"

namespace hpcdiag::declared {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scalar, path, type, kind, bytes, offset, repeats)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variable, name, bytes, element_bytes, scalars, offset, in_scope)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Argument, has_debug_information, is_fortran, form, datatype,
                                   root, is_dummy, is_within_root, element)

namespace {

// An empty `Fact` if the module has no debug information, or the capture's text is damaged.
template <class Fact, class Learn>
Fact kept(const Process& process, Symbols& symbols, uint32_t module, const std::string& name,
          Learn learn) {
  const auto as_text = [&](Binary& binary) -> std::string {
    if (binary.variables() == nullptr) return "";
    return nlohmann::json(learn(binary))
        .dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  };
  const std::string text = symbols.module_fact(process, module, name, as_text).value_or("");
  try {
    return text.empty() ? Fact{} : nlohmann::json::parse(text).get<Fact>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

}  // namespace

const Scalar* Variable::scalar_at(uint64_t at) const {
  for (const Scalar& scalar : scalars) {
    uint64_t rest = at - scalar.offset;
    for (const auto& [stride, count] : scalar.repeats) {
      if (stride != 0 && rest / stride < count) rest %= stride;
    }
    if (rest < scalar.bytes) return &scalar;
  }
  return nullptr;
}

Argument argument_of(const Process& process, Symbols& symbols,
                     const format::MpiBufferRecord& buffer) {
  const auto* site = process.record<format::MpiSiteRecord>(buffer.site);
  if (site == nullptr) return {};
  const Blame& caller = symbols.blame_caller(process, site->caller);
  if (caller.stack.empty() || caller.stack.front().line == 0) return {};
  const Location& line = caller.stack.front();
  const format::MpiFunction& function = process.function(*site);
  const format::Position type =
      buffer.parameter == function.receive.buffer ? function.receive.type : function.send.type;
  const auto learn = [&](Binary& binary) {
    Argument argument;
    argument.is_fortran = is_fortran(line.path);
    const std::string source =
        caller.approximate ? "" : read_source(line.path, binary.built_unix_s());
    if (!source.empty()) argument.form = Argument::Form::kAbsent;
    const std::vector<std::string> given =
        call_arguments(line.path, source, line.line, function.name);
    if (buffer.parameter < given.size())
      read_expression(*binary.variables(), site->caller.address() - 1, given[buffer.parameter],
                      argument);
    if (type < given.size()) argument.datatype = mpi_constant(given[type]);
    argument.has_debug_information = true;
    return argument;
  };
  return kept<Argument>(
      process, symbols, site->caller.module(),
      fmt::format("argument {} of the call at {:x}", buffer.parameter, site->caller.address()),
      learn);
}

std::vector<Variable> variables_holding(const Process& process, Symbols& symbols,
                                        const format::MpiBufferRecord& buffer) {
  using Storage = format::MpiBufferRecord::Storage;
  if (buffer.storage != Storage::kStatic && buffer.storage != Storage::kStack) return {};
  const bool is_static = buffer.storage == Storage::kStatic;
  const uint64_t address = buffer.place.address();
  return kept<std::vector<Variable>>(
      process, symbols, buffer.place.module(),
      is_static ? fmt::format("variables at {:x}", address)
                : fmt::format("variables at {} in the frame of {:x}", buffer.offset, address),
      [&](Binary& binary) {
        return is_static ? binary.variables()->at_address(address)
                         : binary.variables()->in_frame(address - 1, buffer.offset);
      });
}

}  // namespace hpcdiag::declared
