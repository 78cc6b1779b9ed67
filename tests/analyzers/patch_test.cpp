#include <gtest/gtest.h>

#include "analyzers/edits/patches.hpp"

namespace hpcdiag::edits {
namespace {

using Kind = Repair::Kind;

// The blamed line has an @, which is taken out. Gives "" if there is no patch.
std::string repaired(const Repair& repair, const char* path, std::string source,
                     bool certain = true) {
  const size_t mark = source.find('@');
  const auto line = static_cast<uint32_t>(std::ranges::count(source.substr(0, mark), '\n') + 1);
  source.erase(mark, 1);
  Location site;
  site.path = path;
  site.line = line;
  const Patch patch = patch_for(repair, site, source);
  if (patch.changes.empty()) return "";
  EXPECT_EQ(patch.certain, certain);
  std::string text;
  for (const Patch::Change& change : patch.changes) {
    text += std::to_string(change.line) + (change.removed.empty() ? "+" : "=");
    for (const std::string& inserted : change.inserted) text += inserted + '|';
    text += '\n';
  }
  return text;
}

TEST(Patch, ALoopOfConditionalSendsInCGetsAnArrayAndACount) {
  EXPECT_EQ(repaired({Kind::kWaitAll, "MPI_Isend"}, "a.c", R"(void halo(int n) {
  MPI_Request req;  // not { a brace
  for (int i = 1; i < n + 1; i++)
    if (peer[i] >= 0) @MPI_Isend(edge[i], 4, MPI_INT, peer[i], 0, comm, &req);
  for (int i = 0; i < n; i++) { MPI_Recv(in, 4, MPI_INT, i, 0, comm, &status); }
  puts("MPI_Wait }");
  edge[0][0] = 1;
}
)"),
            "2=\n3+  MPI_Request req[1 + (n + 1 - 1)];|  int req_count = 0;|\n"
            "4=    if (peer[i] >= 0) MPI_Isend(edge[i], 4, MPI_INT, peer[i], 0, comm, "
            "&req[req_count++]);|\n6+  MPI_Waitall(req_count, req, MPI_STATUSES_IGNORE);|\n");
}

TEST(Patch, AWaitAfterTheLoopBecomesAWaitallInFortranWithWindowsLineEnds) {
  EXPECT_EQ(repaired({Kind::kWaitAll, "MPI_Irecv"}, "a.F90",
                     "SUBROUTINE Halo\r\n TYPE(MPI_Request) :: Req\r\n DO k = 0, n\r\n"
                     "  @CALL MPI_IRECV(a(:, k), 4, T, k, & ! peer\r\n   & 0, comm, Req)\r\n"
                     " ENDDO\r\n CALL MPI_WAIT(Req, MPI_STATUS_IGNORE)\r\nEND\r\n"),
            "2=\n3+ TYPE(MPI_Request), allocatable :: Req(:)|\n"
            "3+ Req = spread(MPI_REQUEST_NULL, 1, n + 1)|\n5=   & 0, comm, Req(k + 1))|\n"
            "7= call MPI_Waitall(size(Req), Req, MPI_STATUSES_IGNORE)|\n");
}

TEST(Patch, ARequestThatAnotherCallOverwritesGetsItsOwnVariable) {
  EXPECT_EQ(repaired({Kind::kWait, "MPI_Isend"}, "a.cpp", R"(void Grid::swap() const {
  MPI_Request r;
  if (up >= 0) {
    @MPI_Isend(out, 1, MPI_INT, up, 0, comm, &r);
  } else {
    ++walls;
  }
  MPI_Irecv(in, 1, MPI_INT, down, 0, comm, &r);
  MPI_Wait(&r, MPI_STATUS_IGNORE);
}
)"),
            "3+  MPI_Request r2;|\n3+  r2 = MPI_REQUEST_NULL;|\n"
            "4=    MPI_Isend(out, 1, MPI_INT, up, 0, comm, &r2);|\n"
            "10+  MPI_Wait(&r2, MPI_STATUS_IGNORE);|\n");
}

TEST(Patch, PythonKeepsAListAndIsNotCertainWithoutTheReceive) {
  EXPECT_EQ(repaired({Kind::kWaitAll, "MPI_Isend"}, "a.py", R"(def scatter(parts):
    for rank, part in enumerate(parts):
        @comm.isend(part,
                   dest=rank)
    return 0
)",
                     false),
            "2+    requests = []|\n3=        requests.append(comm.isend(part, dest=rank))|\n"
            "5+    MPI.Request.waitall(requests)|\n");
}

TEST(Patch, CodeThatCannotBeFollowedGetsNone) {
  const Repair wait{Kind::kWait, "MPI_Isend"};
  const std::string send = "  @MPI_Isend(a, 1, MPI_INT, 1, 0, comm, &r);\n";
  EXPECT_NE(repaired(wait, "a.c", "void f() {\n  MPI_Request r;\n" + send + "}\n", false), "");
  EXPECT_EQ(repaired(wait, "a.c", "MPI_Request r;\nvoid f() {\n" + send + "}\n"), "");
  EXPECT_EQ(repaired(wait, "a.c", "void f() {\n  MPI_Request r;\n#if A\n" + send + "#endif\n}\n"),
            "");
  EXPECT_EQ(repaired(wait, "a.c", "void f() {\n  MPI_Request r;\n  while (a)\n" + send + "}\n"),
            "");
  EXPECT_EQ(repaired({Kind::kRelease, "MPI_Comm_dup", "MPI_Comm_free"}, "a.c",
                     "MPI_Comm f() {\n  MPI_Comm c;\n  @MPI_Comm_dup(w, &c);\n  return c;\n}\n"),
            "");
}

TEST(Patch, AFileThatIsCutOffAnywhereDoesNoHarm) {
  const std::string source =
      "program p\n def f(a):\n for (i = 0; i < 'n; i++) { do 10 k = 1, /* \"\n"
      "  if (a) MPI_Isend(a, 1, T, 1, 0, c, &r, e) & \\\n else }} end do\n MPI_Init(0, 0); stop\n";
  Location site;
  site.line = 4;
  for (const char* path : {"a.c", "a.f90", "a.py"}) {
    site.path = path;
    for (size_t size = 0; size <= source.size(); ++size) {
      for (const Kind kind : {Kind::kWait, Kind::kWaitAll, Kind::kRelease, Kind::kSendrecv})
        EXPECT_FALSE(patch_for({kind, "MPI_Isend"}, site, source.substr(0, size)).certain);
    }
  }
}

}  // namespace
}  // namespace hpcdiag::edits
