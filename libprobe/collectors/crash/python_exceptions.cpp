// An exception that ends a script. CPython, from 3.8, announces it to audit hooks before it calls
// sys.excepthook, which jobs often replace with a call of MPI_Abort.
#include "libprobe/collectors/crash/python_exceptions.hpp"

#include <sys/types.h>

#include "libprobe/base/locks.hpp"
#include "libprobe/base/statics.hpp"
#include "libprobe/collectors/crash/ending.hpp"
#include "libprobe/collectors/crash/faults.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/stacks/python_start.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

// Null in a process without Python.
#pragma GCC visibility push(default)
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
[[gnu::weak]] int Py_AddPendingCall(int (*function)(void*), void* argument);
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char*, void*, void*), void* argument);
[[gnu::weak]] void* PySys_GetObject(const char* name);
[[gnu::weak]] void* PyTuple_GetItem(void* tuple, ssize_t index);
[[gnu::weak]] void* PyObject_GetAttrString(void* object, const char* name);
[[gnu::weak]] void* PyObject_Str(void* object);
[[gnu::weak]] const char* PyUnicode_AsUTF8(void* text);
[[gnu::weak]] long PyLong_AsLong(void* number);
[[gnu::weak]] void Py_DecRef(void* object);
[[gnu::weak]] void PyErr_Clear();
[[gnu::weak]] void PyErr_GetExcInfo(void** type, void** value, void** traceback);
[[gnu::weak]] int PyGILState_Check();
// NOLINTEND(readability-identifier-naming)
}
#pragma GCC visibility pop

namespace hpcdiag::probe::crash {
namespace {

constexpr auto kEvidence = format::Evidence::kStacks;

// Owns a reference. Whatever fails gives an empty one, and leaves no Python error set.
class Object {
 public:
  explicit Object(void* object) : object_(object) { PyErr_Clear(); }
  Object(void* owner, const char* attribute)
      : Object(owner != nullptr ? PyObject_GetAttrString(owner, attribute) : nullptr) {}
  ~Object() { Py_DecRef(object_); }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  void* get() const { return object_; }
  std::string_view text() const {
    const char* utf8 = object_ != nullptr ? PyUnicode_AsUTF8(object_) : nullptr;
    PyErr_Clear();
    return utf8 != nullptr ? utf8 : "";
  }

 private:
  void* object_;
};

// A traceback lists its frames from the outermost in, and each entry keeps the next alive.
uint32_t store_traceback(void* entry) {
  std::array<format::Frame, python::kMaxFrames> frames{};
  size_t count = 0;
  for (; entry != nullptr; entry = Object(entry, "tb_next").get()) {
    const Object line(entry, "tb_lineno");
    if (line.get() == nullptr) break;
    const Object code(Object(entry, "tb_frame").get(), "f_code");
    const Object file(code.get(), "co_filename");
    const Object function(code.get(), "co_name");
    const auto number = static_cast<uint32_t>(std::max(PyLong_AsLong(line.get()), 0L));
    std::copy_backward(frames.begin(), frames.end() - 1, frames.end());
    frames[0] = python::store(
        python::SourceLine{file.text().substr(0, kLongestMessage), function.text(), number});
    count = std::min(count + 1, frames.size());
  }
  if (count == 0) return format::kNoIndex;
  const format::Span stored = Table<format::Frame>::append_all({frames.data(), count}, kEvidence);
  return Table<format::StackRecord>::append({stored}, kEvidence).index;
}

bool runs_script() {
  std::array<python::Frame, 1> innermost;
  return !python::frames(innermost).empty();
}

// With the GIL.
void record(format::EndingKind kind, int code, void* type, void* value, void* traceback) {
  const KeepsErrno keeps_errno;
  const Object type_name(type, "__name__");
  const std::string_view name = type_name.text();
  if (name == "KeyboardInterrupt" || name == "SystemExit" || name.empty()) return;
  const Object message(PyObject_Str(value));
  const uint32_t stack = store_traceback(traceback);
  const std::string_view text = message.text();
  on_probe_stack([&] {
    if (Ending ending{kind, true}) {
      ending->code = code;
      if (kind == format::EndingKind::kExit) ending->flags |= format::EndingRecord::kAtOnce;
      ending->stack = stack;
      ending.set_text(format::EndingText::kException, text, name);
      ending.commit();
    }
  });
}

int on_audit(const char* event, void* arguments, void* /*unused*/) {
  if (event[0] != 's' || std::strcmp(event, "sys.excepthook") != 0) return 0;
  // Extension modules print exceptions too, and a prompt goes on after one.
  if (ending_record() == nullptr || runs_script() || PySys_GetObject("ps1") != nullptr) return 0;
  record(format::EndingKind::kPythonException, 0, PyTuple_GetItem(arguments, 1),
         PyTuple_GetItem(arguments, 2), PyTuple_GetItem(arguments, 3));
  return 0;
}

int add_hook(void* /*unused*/) {
  PySys_AddAuditHook(on_audit, nullptr);
  PyErr_Clear();
  return 0;
}

bool can_ask_interpreter() {
  return python::has_started() && python::interpreter_has_own_file() && !python::is_shutting_down();
}

HPCDIAG_INHERITED std::atomic<bool> has_asked{false};

// The interpreter makes the call when it next runs the script, with the GIL.
void ask_for_hook() {
  const KeepsErrno keeps_errno;
  if (can_ask_interpreter() && PySys_AddAuditHook != nullptr && !has_asked.exchange(true))
    Py_AddPendingCall(add_hook, nullptr);
}

void start() {
  if (python::present()) python::at_first_open = ask_for_hook;
}

HPCDIAG_COLLECTOR kPythonExceptions{.start = start, .use_begins = ask_for_hook};

}  // namespace

void record_handled_exception(format::EndingKind kind, int code) {
  // After a fault, or in a signal handler, the interpreter and malloc may be in any state.
  if (ending_record() == nullptr || has_handled_a_fault() || !can_ask_interpreter() ||
      PyGILState_Check() == 0 || in_signal_handler() || !runs_script()) {
    return;
  }
  void* type = nullptr;
  void* value = nullptr;
  void* traceback = nullptr;
  PyErr_GetExcInfo(&type, &value, &traceback);
  if (value != nullptr) record(kind, code, type, value, traceback);
}

}  // namespace hpcdiag::probe::crash
