#include "tools/cli/support/job_environment.hpp"

#include <cstdlib>

namespace hpcdiag::cli {
namespace {

std::string edit_variable(size_t index) {
  return "OMPI_HPCDIAG_EDIT_" + std::to_string(index);
}

bool has_entry(const std::string& list, const std::string& entry) {
  return (":" + list + ":").find(":" + entry + ":") != std::string::npos;
}

std::string concatenate(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : ":") + second;
}

std::string without_library(const std::string& list, const std::string& library) {
  Words libraries;
  for (const std::string& other : split(list, ": ")) {
    if (file_name(other) != file_name(library)) libraries.push_back(other);
  }
  return join(libraries, ":");
}

}  // namespace

void JobEnvironment::set(const std::string& name, const std::string& value) {
  edits_.push_back({Action::kSet, name, value});
}

void JobEnvironment::set_default(const std::string& name, const std::string& value) {
  edits_.push_back({Action::kDefault, name, value});
}

void JobEnvironment::unset(const std::string& name) {
  set(name, "");
}

void JobEnvironment::prepend(const std::string& name, const std::string& entry) {
  edits_.push_back({Action::kPrepend, name, entry});
}

void JobEnvironment::append(const std::string& name, const std::string& entry) {
  edits_.push_back({Action::kAppend, name, entry});
}

void JobEnvironment::preload(const std::string& library) {
  edits_.push_back({Action::kPreload, "LD_PRELOAD", library});
}

void JobEnvironment::unload(const std::string& name) {
  edits_.push_back({Action::kUnload, "LD_PRELOAD", name});
}

std::string JobEnvironment::edited(const std::string& name, std::string value) const {
  for (const Edit& edit : edits_) {
    if (edit.name != name) continue;
    switch (edit.action) {
      case Action::kSet:
        value = edit.value;
        break;
      case Action::kDefault:
        if (value.empty()) value = edit.value;
        break;
      case Action::kPrepend:
        if (!has_entry(value, edit.value)) value = concatenate(edit.value, value);
        break;
      case Action::kAppend:
        if (!has_entry(value, edit.value)) value = concatenate(value, edit.value);
        break;
      case Action::kPreload:
        value = concatenate(edit.value, without_library(value, edit.value));
        break;
      case Action::kUnload:
        value = without_library(value, edit.value);
        break;
    }
  }
  return value;
}

void JobEnvironment::apply() const {
  for (const Edit& edit : edits_) {
    const std::string value = edited(edit.name, variable(edit.name));
    if (value.empty()) {
      unsetenv(edit.name.c_str());
    } else {
      setenv(edit.name.c_str(), value.c_str(), 1);
    }
  }
}

void JobEnvironment::send_to_ranks() const {
  size_t index = 0;
  for (const Edit& edit : edits_) {
    const std::string text = static_cast<char>(edit.action) + edit.name + "=" + edit.value;
    setenv(edit_variable(index++).c_str(), text.c_str(), 1);
  }
  unsetenv(edit_variable(index).c_str());  // an outer run may have sent more
}

JobEnvironment JobEnvironment::received() {
  JobEnvironment environment;
  for (size_t index = 0;; ++index) {
    const std::string text = variable(edit_variable(index));
    const size_t equals = text.find('=', 1);
    if (equals == std::string::npos) return environment;
    environment.edits_.push_back(
        {static_cast<Action>(text[0]), text.substr(1, equals - 1), text.substr(equals + 1)});
  }
}

}  // namespace hpcdiag::cli
