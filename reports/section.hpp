// One part of the report. sections/<name>.cpp defines `Section <name>_section()`, and the build
// lists it; its part of the page is html/sections/<name>.js.
#pragma once

#include <optional>
#include <vector>

#include "analyzers/model/lanes.hpp"
#include "analyzers/model/report.hpp"
#include "reports/text_writer.hpp"

namespace hpcdiag::reports {

struct Section {
  int order = 0;  // lower comes first
  // Each may be null, and may write nothing for a job that it does not apply to.
  void (*write_text)(const Report& report, TextWriter& out) = nullptr;
  void (*add_json)(const Report& report, Value::Object& members) = nullptr;
  // Members that the page draws, and that the JSON report leaves out.
  void (*add_page_json)(const Report& report, Value::Object& members) = nullptr;
};

std::vector<Section> all_sections();

// In JSON, unknown is null: never 0 or "".
template <typename T>
Value or_null(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}
Value or_null(const std::string& text);

Value location_json(const Location& location);
Value curve_json(const std::vector<Point>& points);  // [[seconds, value], ...]
Value::Object lane_json(const Lane& lane);

template <typename T, typename Convert>
Value list_json(const std::vector<T>& items, Convert convert) {
  Value::List list;
  list.reserve(items.size());
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

template <typename T>
Value list_json(const std::vector<T>& items) {
  return Value::List(items.begin(), items.end());
}

}  // namespace hpcdiag::reports
