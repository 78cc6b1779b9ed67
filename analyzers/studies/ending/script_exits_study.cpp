#include "analyzers/studies/ending/script_exits.hpp"

#include "analyzers/framework/study.hpp"
#include "analyzers/studies/ending/rank_ending.hpp"

namespace hpcdiag::studies {
namespace {

class ScriptExitsStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (std::optional<ending::Failure> exit = ending::script_exit(process, symbols))
      add({exit->alike, exit});
  }
  void merge(const ScriptExitsStudy& other) { add(other.exits_); }
  ending::ScriptExits finish() { return std::move(exits_); }

 private:
  void add(const ending::ScriptExits& other) {
    exits_.ranks.merge(other.ranks);
    if (other.lowest && (!exits_.lowest || other.lowest->rank < exits_.lowest->rank))
      exits_.lowest = other.lowest;
  }

  ending::ScriptExits exits_;
  HPCDIAG_FIELDS(exits_)
};

}  // namespace

Study script_exits_study() {
  return define_study<&ScriptExitsStudy::finish>();
}

}  // namespace hpcdiag::studies
