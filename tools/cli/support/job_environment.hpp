#pragma once

#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {

// Changes to a job's environment. They are kept as edits, not as values, because a launcher may
// give each rank its own LD_PRELOAD or PYTHONPATH. Applying them twice is the same as once.
class JobEnvironment {
 public:
  void set(const std::string& name, const std::string& value);
  // Only where the job has no value of its own.
  void set_default(const std::string& name, const std::string& value);
  void unset(const std::string& name);
  // For lists that colons separate.
  void prepend(const std::string& name, const std::string& entry);
  void append(const std::string& name, const std::string& entry);
  // Goes before the user's libraries, and replaces any other of the same file name.
  void preload(const std::string& library);
  // Takes the library of this file name out of LD_PRELOAD.
  void unload(const std::string& name);

  // What variable `name` becomes if it was `value`. Empty means unset.
  std::string edited(const std::string& name, std::string value) const;

  // Edits this process's environment.
  void apply() const;

  // Stores the edits in this process's environment, under names that Open MPI forwards.
  void send_to_ranks() const;
  static JobEnvironment received();

 private:
  enum class Action : char {
    kSet = 's',
    kDefault = 'd',
    kPrepend = 'p',
    kAppend = 'a',
    kPreload = 'l',
    kUnload = 'u'
  };
  struct Edit {
    Action action;
    std::string name;
    std::string value;
  };

  std::vector<Edit> edits_;
};

}  // namespace hpcdiag::cli
