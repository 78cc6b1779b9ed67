#include <gtest/gtest.h>

#include "example.hpp"
#include "reports/formats/report.hpp"

namespace hpcdiag::reports {
namespace {

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string alone(const Finding& shown) {
  return render_findings(with_findings({shown}), {0});
}

TEST(Text, HealthyRunTakesAFewLines) {
  EXPECT_EQ(render_text(healthy()),
            "hpcdiag: mpirun -n 4 ./app (4 ranks on 1 host, 3.1 s, exit status 0)\n"
            "time:           12% in MPI (MPI_Barrier 10%, MPI_Isend 2.0%)\n"
            "memory:         45 MB resident at peak, on the largest rank\n"
            "result:         No problem found: checked for leaked handles, but not for MPI errors, "
            "misused MPI buffers (--verify), growing memory, waiting ranks, crowded cores, common "
            "causes of slow code, an inefficient algorithm or wrong results\n");
}

TEST(Text, ProseIsWrappedUnderItsLabelButCommandsStayWhole) {
  Finding finding;
  finding.rule = "bad-binding";
  finding.summary = "two ranks share one of the cores";
  finding.fix = "Bind each rank to a core of its own, größer or not.";
  finding.remedy = "mpirun --bind-to core -n 2 ./app input.dat";
  EXPECT_EQ(render_findings(with_findings({finding}), {0}, {.terminal = {.width = 32}}),
            "warning[bad-binding]: two ranks\n    share one of the cores\n"
            "  fix:  Bind each rank to a core\n        of its own, größer or\n        not.\n"
            "  try:  mpirun --bind-to core -n 2 ./app input.dat\n");
}

TEST(Text, CleanResultNamesOnlyWhatWasJudgedAndWhatTheJobHas) {
  Report report = healthy();
  report.run.uses_mpi = false;
  report.rules = {{"memory-growth", "", Severity::kWarning, RuleStatus::kNotApplicable, "short"},
                  {"oversubscription", "", Severity::kWarning, RuleStatus::kPassed, ""},
                  {"allocation-churn", "", Severity::kWarning, RuleStatus::kPassed, ""}};
  judge_run({}, report);
  EXPECT_EQ(report.verdict.headline.text,
            "No problem found: checked for crowded cores and common causes of slow code, but not "
            "for growing memory, an inefficient algorithm or wrong results");
  EXPECT_EQ(occurrences(render_text(report), "oversubscription"), 0);
  EXPECT_EQ(occurrences(render_text(report, {.verbose = true}),
                        "passed:         oversubscription, allocation-churn\n"
                        "not applicable: memory-growth (short)\n"),
            1);
}

TEST(Text, FindingReadsAsACompilerDiagnostic) {
  EXPECT_EQ(alone(leak()),
            "error[request-leak]: 20,000 MPI_Isend requests were never completed (ranks 0-3)\n"
            "  --> halo.f90:42 in exchange_halo\n"
            "   42 |   call MPI_Isend(edge, n, req, ierr)\n"
            "  cost: 4.1 MB a minute on each rank\n"
            "  fix:  MPI_Wait on req before edge is reused.\n");
}

TEST(Text, LongStackThroughALibraryKeepsBothEnds) {
  Finding deep = leak();
  for (int level = 9; level > 0; --level) {
    deep.stack.insert(deep.stack.begin(), {"", 0, "f" + std::to_string(level), "libsolver.so", 1});
  }
  const std::string text = alone(deep);
  EXPECT_EQ(occurrences(text,
                        "  via:  f1 in libsolver.so\n"
                        "        from f2 in libsolver.so\n"
                        "        ... 5 frames ...\n"
                        "        from f8 in libsolver.so\n"
                        "        from f9 in libsolver.so\n"
                        "        from halo.f90:42 in exchange_halo\n"),
            1)
      << text;
}

TEST(Text, SiteWithoutALineShowsItsCallers) {
  Finding bare = leak();
  bare.site = bare.stack[0] = {"", 0, "exchange", "app", 16};
  bare.source_line.clear();
  EXPECT_EQ(occurrences(alone(bare), "from main.f90:7 in main"), 1);
}

TEST(Text, ChainOfSymptomsFoldsUnderItsCause) {
  const Report report =
      with_findings({finding("leak", Severity::kError), finding("growth", Severity::kWarning, 2),
                     finding("pileup", Severity::kWarning, 0)});
  EXPECT_EQ(render_findings(report, {0, 1, 2}),
            "error[leak]: summary of leak\n"
            "  fix:  fix of leak\n"
            "  explains warning[pileup]: summary of pileup\n"
            "  explains warning[growth]: summary of growth\n");
  EXPECT_EQ(occurrences(render_text(report), "result:         1 error\n"), 1);
  EXPECT_EQ(occurrences(render_findings(report, {0, 1}), "explains warning[growth]"), 1);
  EXPECT_EQ(render_findings(report, {1}),
            "warning[growth]: summary of growth\n  fix:  fix of growth\n");
  EXPECT_EQ(render_findings(report, {}), "");
}

TEST(Text, MildCauseDoesNotHideASevereSymptom) {
  const std::string text = render_text(
      with_findings({finding("symptom", Severity::kError, 2), finding("other", Severity::kWarning),
                     finding("cause", Severity::kNote)}));
  EXPECT_LT(text.find("error[symptom]"), text.find("warning[other]"));
  EXPECT_EQ(occurrences(text, "1 error and 1 warning\n"), 1);
}

TEST(Text, CircularOrDanglingExplanationsLoseNoFinding) {
  const std::string text = render_text(
      with_findings({finding("a", Severity::kError, 1), finding("b", Severity::kError, 0),
                     finding("c", Severity::kError, 2), finding("d", Severity::kError, 99)}));
  for (const char* rule : {"[a]", "[b]", "[c]", "[d]"}) EXPECT_EQ(occurrences(text, rule), 1);
}

TEST(Text, ManyNotesAreCondensedButEveryErrorIsListed) {
  std::vector<Finding> findings(8, leak());
  findings.resize(18, finding("handle-leak", Severity::kNote));
  const Report report = with_findings(findings);
  const std::string text = render_text(report);
  EXPECT_EQ(occurrences(text, "halo.f90:42"), 8);
  EXPECT_EQ(occurrences(text, "fix:"), 5);
  EXPECT_EQ(occurrences(text, "note[handle-leak]"), 3);
  EXPECT_EQ(occurrences(text, "7 more notes"), 1);
  EXPECT_EQ(occurrences(render_findings(report, {8, 9, 10, 11, 12}), "note[handle-leak]"), 5);
}

TEST(Text, IncompleteRunSaysSoFirstAndIsNeverClean) {
  Report report = healthy();
  report.run.complete = false;
  report.run.problems = {"rank 2 was killed"};
  judge_run({}, report);
  const std::string text = render_text(report, {.verbose = true});
  EXPECT_LT(text.find("INCOMPLETE"), text.find("rank 2 was killed"));
  EXPECT_LT(text.find("rank 2 was killed"), text.find("time:"));
  EXPECT_EQ(occurrences(text, "No problem"), 0);
  EXPECT_EQ(occurrences(text, "passed:"), 0);
  EXPECT_EQ(occurrences(render_text(Report{}), "Inconclusive"), 1);
}

TEST(Text, UnjudgedRulesAreGroupedByReasonAndQualifyTheResult) {
  Report report = healthy();
  for (const char* rule : {"a", "b", "c"}) {
    report.rules.push_back({rule, "", Severity::kWarning, RuleStatus::kNotEvaluated,
                            *rule == 'b' ? "no samples" : "too short"});
  }
  judge_run({}, report);
  const std::string text = render_text(report);
  EXPECT_EQ(occurrences(text, "a, c (too short)\nnot judged:     b (no samples)\n"), 1);
  EXPECT_EQ(occurrences(text, "wrong results; 3 rules could not be judged\n"), 1);

  for (RuleOutcome& outcome : report.rules) {
    outcome.status = RuleStatus::kNotEvaluated;
    outcome.reason = "no record";
  }
  EXPECT_EQ(occurrences(render_text(report), "not judged:     all rules (no record)\n"), 1);
}

TEST(Text, OnlyColourWritesEscapes) {
  const std::string odd = "\x1b[2J\xff";
  Report report = with_findings({leak()});
  Finding& shown = report.findings[0];
  shown.summary = shown.source_line = shown.fix = shown.remedy = shown.site->function = odd;
  report.run.command = report.run.notes = shown.notes = {odd};
  EXPECT_EQ(render_text(report).find_first_of("\x1b\xff"), std::string::npos);
  const std::string coloured = render_text(report, {.terminal = {.colour = true, .width = 200}});
  EXPECT_EQ(occurrences(coloured, "\x1b[1;31merror[request-leak]\x1b[0m"), 1);
  EXPECT_EQ(occurrences(coloured, "\x1b[2J"), 0);
}

TEST(TerminalSafe, KeepsTextAndSpellsOutTheRest) {
  EXPECT_EQ(terminal_safe("naïve 計算 🙂 a\\b"), "naïve 計算 🙂 a\\b");
  EXPECT_EQ(terminal_safe(std::string("\n\0\x7f", 3)), R"(\x0a\x00\x7f)");
  EXPECT_EQ(terminal_safe("\xc2\x9b"), R"(\xc2\x9b)");                  // a C1 control
  EXPECT_EQ(terminal_safe("\xe2\x80\xa8"), R"(\xe2\x80\xa8)");          // a line separator
  EXPECT_EQ(terminal_safe("\xc0\xaf"), R"(\xc0\xaf)");                  // overlong
  EXPECT_EQ(terminal_safe("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(terminal_safe("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // past U+10FFFF
  EXPECT_EQ(terminal_safe("\xe2x\xe2\x80"), R"(\xe2x\xe2\x80)");        // cut short
}

// JSON without its layout. No test below looks for text that holds a space.
std::string packed_json(const Report& report) {
  std::string json = render_json(report);
  std::erase_if(json, [](char character) { return character == ' ' || character == '\n'; });
  return json;
}

TEST(Json, FollowsTheContract) {
  const std::string json =
      packed_json(with_findings({leak(), finding("memory-growth", Severity::kWarning, 0)}));
  for (
      const char* part : {
          R"({"schema":1,"run":{"command":["mpirun","-n","4","./app"],)",
          R"("ranks":4,"hosts":1,"wall_s":3.1,"complete":true,"exit_status":0,)",
          R"({"rule":"request-leak","severity":"error",)",
          R"("ranks":"0-3","step":null,"steps":[],"site":{"file":"halo.f90","line":42,"function":"exchange_halo",)",
          R"("count":20000,"fingerprint":)",
          R"("cost":{"seconds":null,"bytes":7700000,)",
          R"("evidence":{"call":"MPI_Isend"},"explained_by":null,)",
          R"("evidence":{},"explained_by":"request-leak","explained_by_index":0)",
          R"({"rule":"handle-leak","family":"leaks","status":"passed","reason":null})",
          R"({"function":"MPI_Isend","count":20000,"bytes":81920000,"seconds":0.2})",
          R"("causes":[{"finding":0,"severity":"error","symptoms":[1]}])",
      }) {
    EXPECT_EQ(occurrences(json, part), 1) << part;
  }
}

TEST(Json, UnknownIsNull) {
  Report report;
  report.findings = {finding("a", Severity::kNote)};
  report.findings[0].stack = {Location{}};
  const std::string json = packed_json(report);
  for (const char* name : {"wall_s", "exit_status", "site", "file", "line", "function", "count",
                           "bytes", "mpi_seconds", "peak_resident_bytes"}) {
    EXPECT_EQ(occurrences(json, '"' + std::string(name) + "\":null"), 1) << name;
  }
}

TEST(Json, InvalidUtf8AndControlsAreEscaped) {
  Report report = healthy();
  report.run.command = {"a\xff\x1b\xc2\x9b"};
  EXPECT_EQ(occurrences(packed_json(report), R"(["a\ufffd\u001b\u009b"])"), 1);
}

TEST(Html, UsersTextAddsNoMarkup) {
  Report report = with_findings({leak()});
  const size_t brackets = occurrences(render_html(report), "<");
  report.findings[0].summary = report.findings[0].evidence[0].first = "</script><!--";
  EXPECT_EQ(occurrences(render_html(report), "<"), brackets);
}

}  // namespace
}  // namespace hpcdiag::reports
