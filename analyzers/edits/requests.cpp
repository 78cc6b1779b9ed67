// Completes the requests of a nonblocking call.
#include <fmt/core.h>

#include <algorithm>

#include "analyzers/edits/repairs.hpp"
#include "analyzers/model/matching.hpp"
#include "libprobe/format/mpi_functions.hpp"

namespace hpcdiag::edits {
namespace {

using Kind = Statement::Kind;

// A loop whose trips can be counted before it starts.
struct CountedLoop {
  std::string variable;
  std::string first;
  std::string trips;
};

std::string difference(const std::string& end, const std::string& first) {
  if (first == "0") return end;
  return end + (first_word(first) == first ? " - " + first : " - (" + first + ')');
}

std::optional<CountedLoop> counted_loop(const SourceFile& file, size_t loop) {
  const Span head = file.statements[loop].head;
  const size_t equals = file.masked.find('=', head.begin);
  if (equals >= head.end) return std::nullopt;
  std::string variable = file.spelling({head.begin, equals});
  variable.erase(0, variable.find_last_of(" (") + 1);
  if (file.language == Language::kFortran) {
    const std::string bounds = '(' + file.spelling({equals + 1, head.end}) + ')';
    const std::vector<Span> items = items_of(bounds, 0);
    if (items.size() != 2) return std::nullopt;
    const auto item = [&](Span at) { return bounds.substr(at.begin, at.end - at.begin); };
    const std::string first = item(items[0]);
    return CountedLoop{variable, first,
                       first == "1" ? item(items[1]) : difference(item(items[1]), first) + " + 1"};
  }
  const std::vector<Span> parts = items_of(file.masked, file.masked.find('(', head.begin), ';');
  if (parts.size() != 3 || equals > parts[0].end ||
      !is_one_of(file.spelling(parts[2]), {variable + "++", "++" + variable})) {
    return std::nullopt;
  }
  const std::string first = file.spelling({equals + 1, parts[0].end});
  std::string test = file.spelling(parts[1]);
  const size_t less = test.find('<');
  if (first_word(test) != variable || less == std::string::npos || contains(first, ",") ||
      contains_any(test, {"&&", "||", "<="})) {
    return std::nullopt;
  }
  test.erase(0, test.find_first_not_of(' ', less + 1));
  return CountedLoop{variable, first, difference(test, first)};
}

class Completion {
 public:
  Completion(const SourceFile& file, const SourceCall& call, const Repair& repair)
      : file_(file),
        call_(call),
        traits_(format::mpi_function(repair.function)),
        function_(file.function_of(call.statement)),
        editor_(file) {}

  Patch of_one() {
    if (is_python()) return of_one_in_python();
    if (!has_request()) return {};
    const std::string name = variable_at(file_, request());
    if (name.empty()) return widen_waitall();
    const std::vector<size_t> uses = uses_of(file_, function_, name);
    if (uses.size() < 2 || !declares(uses.front())) return {};
    // A variable that another call overwrites cannot serve both.
    const std::string own = uses.size() == 2 ? name : name + '2';
    if (own != name) {
      if (!uses_of(file_, function_, own).empty()) return {};
      editor_.insert_after(uses.front(), {declaration(uses.front(), "", own)});
      editor_.replace(request(), address_of(own));
    }
    const size_t anchor = outermost_branch();
    if (anchor != call_.statement)
      editor_.insert_before(
          anchor, {own + (is_fortran() ? " = MPI_REQUEST_NULL" : " = MPI_REQUEST_NULL;")});
    return finish_after(
        anchor, call_statement(file_, "MPI_Wait", {address_of(own), "MPI_STATUS_IGNORE"}, error()));
  }

  Patch of_many() {
    const size_t loop = file_.statements[outermost_branch()].parent;
    if (file_.statements[loop].kind != Kind::kLoop) return {};
    if (is_python()) return of_many_in_python(loop);
    const std::string name = has_request() ? variable_at(file_, request()) : "";
    const std::vector<size_t> uses = uses_of(file_, function_, name);
    const std::optional<CountedLoop> counted = counted_loop(file_, loop);
    if (!counted || uses.size() < 2 || !declares(uses.front()) || uses[1] != call_.statement)
      return {};
    // A Wait after the loop completes only the last request.
    const bool is_awaited = uses.size() == 3 && call_in(file_, uses[2], "MPI_Wait") &&
                            file_.statements[uses[2]].parent == file_.statements[loop].parent;
    if ((uses.size() > 2 && !is_awaited) || !undeclare(uses.front(), name)) return {};
    const Lines wait = is_fortran() ? fortran_array(name, uses.front(), loop, *counted)
                                    : c_array(name, loop, *counted);
    if (!is_awaited) return finish_after(loop, wait);
    editor_.replace_statement(uses[2], wait);
    return editor_.finish(true);
  }

 private:
  bool is_python() const { return file_.language == Language::kPython; }
  bool is_fortran() const { return file_.language == Language::kFortran; }
  bool has_request() const { return call_.arguments.size() > traits_.makes.position; }
  Span request() const { return call_.arguments[traits_.makes.position]; }
  std::string error() const { return error_argument(file_, call_, traits_.makes.position + 1); }
  std::string address_of(const std::string& name) const { return is_fortran() ? name : '&' + name; }

  // The call, or the conditions that hold it.
  size_t outermost_branch() const {
    size_t at = call_.statement;
    while (file_.statements[file_.statements[at].parent].kind == Kind::kBranch)
      at = file_.statements[at].parent;
    return at;
  }

  // Whether it declares local variables, with no attribute or initial value.
  bool declares(size_t statement) const {
    const std::string_view head = file_.head(statement);
    const std::string_view type = head.substr(0, head.find("::"));
    if (statement == function_ || contains(head, "=")) return false;
    if (!is_fortran()) return first_word(head) == "MPI_Request";
    return type != head && !contains(type, ",") && is_one_of(first_word(type), {"integer", "type"});
  }

  // The text of a declaration, before its variables.
  Span type_in(size_t declared) const {
    const size_t begin = file_.statements[declared].head.begin;
    const std::string_view head = file_.head(declared);
    return {begin, begin + (is_fortran() ? head.find("::") : first_word(head).size())};
  }

  std::string declaration(size_t like, std::string_view attribute, const std::string& name) const {
    const std::string type = file_.spelling(type_in(like));
    return is_fortran() ? fmt::format("{}{} :: {}", type, attribute, name)
                        : fmt::format("{} {};", type, name);
  }

  bool undeclare(size_t declared, const std::string& name) {
    const Span head = file_.statements[declared].head;
    const std::string list = '(' +
                             file_.spelling({type_in(declared).end + (is_fortran() ? 2 : 0),
                                             head.end - (is_fortran() ? 0 : 1)}) +
                             ')';
    std::string others;
    bool found = false;
    for (const Span item : items_of(list, 0)) {
      const std::string variable = list.substr(item.begin, item.end - item.begin);
      found |= variable == name;
      if (variable != name) others += (others.empty() ? "" : ", ") + variable;
    }
    editor_.replace_statement(declared,
                              others.empty() ? Lines{} : Lines{declaration(declared, "", others)});
    return found;
  }

  Lines fortran_array(const std::string& name, size_t declared, size_t loop,
                      const CountedLoop& counted) {
    editor_.insert_after(declared, {declaration(declared, ", allocatable", name + "(:)")});
    editor_.insert_before(
        loop, {fmt::format("{} = spread(MPI_REQUEST_NULL, 1, {})", name, counted.trips)});
    const std::string index = counted.first == "1"
                                  ? counted.variable
                                  : difference(counted.variable, counted.first) + " + 1";
    editor_.replace(request(), fmt::format("{}({})", name, index));
    return call_statement(file_, "MPI_Waitall", {"size(" + name + ')', name, "MPI_STATUSES_IGNORE"},
                          error());
  }

  // GCC, Clang and the vendors' compilers take such an array in C++ too. It may not be empty.
  Lines c_array(const std::string& name, size_t loop, const CountedLoop& counted) {
    const std::string posted = name + "_count";
    editor_.insert_before(
        loop, {fmt::format("MPI_Request {}[1 + {}];", name,
                           first_word(counted.trips) == counted.trips ? counted.trips
                                                                      : '(' + counted.trips + ')'),
               "int " + posted + " = 0;"});
    editor_.replace(request(), fmt::format("&{}[{}++]", name, posted));
    return call_statement(file_, "MPI_Waitall", {posted, name, "MPI_STATUSES_IGNORE"}, "");
  }

  // For `&requests[3]`, where an MPI_Waitall of 3 follows.
  Patch widen_waitall() {
    const std::string element = file_.spelling(request());
    const std::string_view array = first_word(element);
    const std::string index(
        first_word(std::string_view(element).substr(element.find(array) + array.size())));
    if (index.empty() || index.size() > 4 ||
        index.find_first_not_of("0123456789") != std::string::npos)
      return {};
    const int needed = std::stoi(index) + (is_fortran() ? 0 : 1);
    for (const size_t next : file_.following(call_.statement)) {
      const std::optional<SourceCall> wait = call_in(file_, next, "MPI_Waitall");
      if (!wait || wait->arguments.size() < 3 ||
          first_word(file_.spelling(wait->arguments[1])) != array ||
          file_.spelling(wait->arguments[0]) != std::to_string(needed - 1)) {
        continue;
      }
      editor_.replace(wait->arguments[0], std::to_string(needed));
      return editor_.finish(file_.spelling(wait->arguments[2]) == "MPI_STATUSES_IGNORE");
    }
    return {};
  }

  // mpi4py's methods in lower case send objects, and have Waits in lower case.
  std::string python_method(std::string name) const {
    if (std::islower(file_.masked[call_.span.begin]) != 0) name.front() = 'w';
    return name;
  }

  // The whole of `comm.Isend(...)`, if that is all of the statement or of its right side.
  std::optional<Span> python_expression() const {
    const Span head = file_.statements[call_.statement].head;
    const std::string name = assigned_variable(file_, call_);
    if (!name.empty()) {
      if (uses_of(file_, function_, name).size() != 1) return std::nullopt;
      const size_t equals = file_.masked.find('=', head.begin);
      return Span{file_.masked.find_first_not_of(' ', equals + 1), head.end};
    }
    const bool is_bare = call_.span.end == head.end &&
                         !contains_any(file_.code({head.begin, call_.span.begin}), {" ", "=", "("});
    return is_bare ? std::optional(head) : std::nullopt;
  }

  Patch of_one_in_python() {
    if (!python_expression()) return {};
    std::string name = assigned_variable(file_, call_);
    if (name.empty()) {
      name = "request";
      if (!uses_of(file_, function_, name).empty()) return {};
      const size_t begin = file_.statements[call_.statement].head.begin;
      editor_.replace({begin, begin + 1}, name + " = " + file_.text[begin]);
    }
    const size_t anchor = outermost_branch();
    if (anchor != call_.statement) editor_.insert_before(anchor, {name + " = MPI.Request()"});
    return finish_after(anchor, {name + '.' + python_method("Wait()")});
  }

  Patch of_many_in_python(size_t loop) {
    const std::optional<Span> expression = python_expression();
    if (!expression || !uses_of(file_, function_, "requests").empty()) return {};
    editor_.insert_before(loop, {"requests = []"});
    editor_.replace_statement(call_.statement,
                              {"requests.append(" + file_.spelling(*expression) + ')'});
    return finish_after(loop, {"MPI.Request." + python_method("Waitall(requests)")});
  }

  bool exchanges(size_t statement) const {
    return calls_mpi(file_, file_.whole(statement),
                     {"send", "ssend", "isend", "issend", "recv", "irecv", "probe", "wait"});
  }

  // The Wait follows the rest of the exchange, which the peer may need to get its message, and
  // comes before the buffer's next use. It is sure not to hang if the peer's part is in this block
  // too.
  Patch finish_after(size_t anchor, const Lines& wait) {
    const std::string_view buffer = first_word(file_.code(call_.arguments.front()));
    size_t last = anchor;
    for (const size_t next : file_.following(anchor)) {
      const std::string_view code = file_.whole(next);
      if (mentions(code, buffer) || mentions(code, "return") ||
          calls_mpi(file_, code, {"finalize"})) {
        break;
      }
      if (exchanges(next)) last = next;
    }
    editor_.insert_after(last, wait);
    const size_t block = file_.statements[anchor].parent;
    const std::string_view so_far =
        file_.code({file_.statements[block].head.begin, file_.statements[last].end});
    const bool has_other_side =
        traits_.sends_message() ? calls_mpi(file_, so_far, {"recv", "irecv"})
                                : calls_mpi(file_, so_far, {"send", "ssend", "isend", "issend"});
    const std::string_view between =
        file_.code({file_.statements[anchor].head.begin, file_.statements[last].end});
    const bool may_jump = std::ranges::any_of(std::array{"return", "continue", "cycle"},
                                              [&](auto jump) { return mentions(between, jump); });
    return editor_.finish(!may_jump && (has_other_side || traits_.shape != format::Shape::kNone));
  }

  const SourceFile& file_;
  const SourceCall& call_;
  const format::MpiFunction& traits_;
  size_t function_;
  Editor editor_;
};

}  // namespace

Patch complete_requests(const SourceFile& file, const SourceCall& call, const Repair& repair) {
  Completion completion(file, call, repair);
  return repair.kind == Repair::Kind::kWait ? completion.of_one() : completion.of_many();
}

}  // namespace hpcdiag::edits
