#include "analyzers/model/value.hpp"

namespace hpcdiag {

Value::Value() = default;
Value::Value(bool flag) : data(flag) {}
Value::Value(int32_t number) : data(int64_t{number}) {}
Value::Value(uint32_t number) : data(uint64_t{number}) {}
Value::Value(int64_t number) : data(number) {}
Value::Value(uint64_t number) : data(number) {}
Value::Value(double number) : data(number) {}
Value::Value(const char* text) : data(std::string(text)) {}
Value::Value(std::string text) : data(std::move(text)) {}
Value::Value(List list) : data(std::move(list)) {}
Value::Value(Object object) : data(std::move(object)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

}  // namespace hpcdiag
