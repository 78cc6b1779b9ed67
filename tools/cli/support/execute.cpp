#include "tools/cli/support/execute.hpp"

#include <unistd.h>

#include <cerrno>

namespace hpcdiag::cli {
namespace {

bool has_folder(const std::string& name) {
  return name.find('/') != std::string::npos;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (has_folder(name)) return is_executable_file(name) ? std::optional(name) : std::nullopt;
  for (std::string path : split(variable("OMPI_exec_path") + ":" + variable("PATH") + ":.", ":")) {
    path.append("/").append(name);
    if (is_executable_file(path)) return path;
  }
  return std::nullopt;
}

int execute(const std::string& program, const Words& arguments) {
  std::vector<char*> pointers;
  for (const std::string& argument : arguments) {
    pointers.push_back(const_cast<char*>(argument.c_str()));
  }
  pointers.push_back(nullptr);
  execvp(program.c_str(), pointers.data());
  return errno;
}

Error start_failure(const std::string& program, int error) {
  const std::string start = "cannot start '" + program + "': ";
  if (error == EACCES) {
    return Error(start + "it is not an executable file. Check the name, or use chmod +x",
                 kExitCannotExecute);
  }
  if (error != ENOENT) return Error(start + error_text(error), kExitCannotExecute);

  const std::optional<std::string> found = find_program(program);
  if (!found) {
    return Error(
        start + (has_folder(program) ? "there is no such file"
                                     : "it is not in PATH. Load its module, or give its path"),
        kExitNotFound);
  }
  if (!has_folder(program) && parent_folder(*found) == ".") {
    return Error(start + "it is not in PATH. Did you mean " + *found + "?", kExitNotFound);
  }
  return Error(start + "its interpreter (the #! line, or the ELF loader) does not exist",
               kExitNotFound);
}

}  // namespace hpcdiag::cli
