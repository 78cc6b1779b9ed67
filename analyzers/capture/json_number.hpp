#pragma once

#include <concepts>
#include <nlohmann/json.hpp>
#include <utility>

namespace hpcdiag {

// Like get<T>(), which would cast any number, even one that T cannot hold.
template <std::integral T>
T integer_of(const nlohmann::json& value) {
  if (value.is_number_unsigned()
          ? std::in_range<T>(value.get<uint64_t>())
          : value.is_number_integer() && std::in_range<T>(value.get<int64_t>())) {
    return value.get<T>();
  }
  throw nlohmann::json::type_error::create(302, "a whole number in range was expected", &value);
}

}  // namespace hpcdiag
