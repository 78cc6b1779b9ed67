// Resident memory and live objects over time.
#include "analyzers/model/wording.hpp"
#include "reports/section.hpp"

namespace hpcdiag::reports {
namespace {

void write_text(const Report& report, TextWriter& out) {
  const std::optional<uint64_t> peak = report.memory.peak_resident_bytes;
  if (!peak) return;
  out.summary_line("memory", bytes_text(static_cast<double>(*peak)) + " resident at peak" +
                                 (report.run.ranks > 1 ? ", on the largest rank" : ""));
}

Value named_curve_json(const NamedCurve& curve) {
  return Value::Object{{"name", curve.name}, {"points", curve_json(curve.points)}};
}

Value rank_json(const RankMemory& memory) {
  return Value::Object{{"rank", memory.rank},
                       {"resident_bytes", curve_json(memory.resident_bytes)},
                       {"anonymous_bytes", curve_json(memory.anonymous_bytes)},
                       {"live_objects", list_json(memory.live_objects, named_curve_json)}};
}

void add_json(const Report& report, Value::Object& members) {
  const MemorySummary& memory = report.memory;
  members.emplace_back("memory",
                       Value::Object{{"peak_resident_bytes", or_null(memory.peak_resident_bytes)},
                                     {"ranks", list_json(memory.ranks, rank_json)}});
}

}  // namespace

Section memory_section() {
  return {50, write_text, add_json};
}

}  // namespace hpcdiag::reports
