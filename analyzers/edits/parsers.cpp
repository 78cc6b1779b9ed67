#include "analyzers/edits/parsers.hpp"

#include <algorithm>
#include <cctype>

#include "analyzers/model/matching.hpp"

namespace hpcdiag::edits {
namespace {

using Kind = Statement::Kind;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";

class Masker {
 public:
  explicit Masker(SourceFile& file) : file_(file), text_(file.text) {}

  void mask() {
    if (text_.starts_with("\xef\xbb\xbf")) fill(3, ' ');
    while (at_ < text_.size()) {
      if (!mask_remark() && !mask_string()) ++at_;
    }
  }

 private:
  bool is(Language language) const { return file_.language == language; }
  bool sees(std::string_view start) const { return text_.substr(at_).starts_with(start); }
  size_t next(std::string_view what) const { return std::min(text_.find(what, at_), text_.size()); }

  bool fill(size_t end, char letter) {
    for (; at_ < std::min(end, text_.size()); ++at_) file_.masked[at_] = letter;
    return true;
  }

  bool mask_remark() {
    if (is(Language::kPython)) return sees("#") && fill(next("\n"), ' ');
    if (sees("#") || (is(Language::kFortran) && sees("!$"))) {
      file_.directives.push_back(at_);
      while (fill(next("\n"), ' ') && at_ < text_.size() && text_[at_ - 1] == '\\') ++at_;
      return true;
    }
    if (is(Language::kFortran)) return sees("!") && fill(next("\n"), ' ');
    return (sees("//") && fill(next("\n"), ' ')) || (sees("/*") && fill(next("*/") + 2, ' '));
  }

  bool mask_string() {
    const bool separates_digits = is(Language::kCxx) && sees("'") && at_ > 0 &&
                                  std::isxdigit(static_cast<unsigned char>(text_[at_ - 1])) != 0;
    if ((!sees("\"") && !sees("'")) || separates_digits) return false;
    const bool is_long = is(Language::kPython) && (sees(R"(""")") || sees("'''"));
    const std::string_view quote = text_.substr(at_, is_long ? 3 : 1);
    fill(at_ + quote.size(), '"');
    while (at_ < text_.size() && !sees(quote))
      fill(at_ + (sees("\\") && !is(Language::kFortran) ? 2 : 1), '"');
    return fill(at_ + quote.size(), '"');
  }

  SourceFile& file_;
  std::string_view text_;
  size_t at_ = 0;
};

// Builds the tree. A block that is not delimited ends with its first statement.
class Nesting {
 public:
  explicit Nesting(SourceFile& file) : all_(file.statements) {
    all_.push_back({.kind = Kind::kOther, .head = {}, .end = file.text.size(), .body = {}});
  }

  size_t current() const { return current_; }
  void add(Span head) {
    open(head, Kind::kSimple);
    close(head.end);
  }
  void open(Span head, Kind kind, bool is_delimited = true) {
    all_[current_].body.push_back(all_.size());
    all_.push_back({kind, head, all_[0].end, current_, is_delimited, {}});
    current_ = all_.size() - 1;
  }
  void close(size_t end) {
    do {
      if (current_ == 0) return;
      all_[current_].end = end;
      current_ = all_[current_].parent;
    } while (!all_[current_].is_delimited);
  }

 private:
  std::vector<Statement>& all_;
  size_t current_ = 0;
};

Span trimmed(const SourceFile& file, Span span) {
  const std::string_view code = file.code(span);
  const size_t first = code.find_first_not_of(kSpace);
  if (first == kNowhere) return {span.end, span.end};
  return {span.begin + first, span.begin + code.find_last_not_of(kSpace) + 1};
}

// Past the bracket that closes the first one at or after `from`.
size_t past_brackets(const SourceFile& file, size_t from) {
  const std::vector<Span> items = items_of(file.masked, file.masked.find_first_of("([{", from));
  return items.empty() ? file.masked.size() : items.back().end + 1;
}

Kind kind_by_keyword(std::string_view word) {
  if (is_one_of(word, {"for", "while", "do"})) return Kind::kLoop;
  return is_one_of(word, {"if", "else", "elif", "elseif", "switch", "select", "try", "catch",
                          "except", "finally"})
             ? Kind::kBranch
             : Kind::kOther;
}

// What a brace after `head` opens; kSimple for an initializer.
Kind kind_of_brace(std::string_view head) {
  const std::string_view word = first_word(head);
  if (head.empty() || head.ends_with(':') ||
      is_one_of(word, {"namespace", "class", "extern", "template"})) {
    return contains(head, "(") ? Kind::kFunction : Kind::kOther;
  }
  if (contains(head.substr(0, head.find('(')), "=") || word == "return") return Kind::kSimple;
  if (contains(head, "(")) return Kind::kFunction;
  return mentions(head, "struct") ? Kind::kOther : Kind::kSimple;
}

// A statement that starts with a keyword. Returns where the next one starts.
size_t open_c_control(SourceFile& file, Nesting& nesting, size_t begin, std::string_view word) {
  const size_t end =
      is_one_of(word, {"else", "do", "try"}) ? begin + word.size() : past_brackets(file, begin);
  const size_t body = file.masked.find_first_not_of(kSpace, end);
  const bool braced = body != kNowhere && file.masked[body] == '{';
  nesting.open({begin, braced ? body + 1 : end}, kind_by_keyword(word), braced);
  return braced ? body + 1 : end;
}

void parse_c(SourceFile& file, Nesting& nesting) {
  const std::string_view code = file.masked;
  for (size_t at = 0; (at = code.find_first_not_of(kSpace, at)) != kNowhere;) {
    const size_t begin = at;
    if (code[at] == '}') {
      nesting.close(++at);
      continue;
    }
    const std::string_view word = first_word(code.substr(at));
    if (word.data() == &code[at] && kind_by_keyword(word) != Kind::kOther) {
      at = open_c_control(file, nesting, at, word);
      continue;
    }
    Kind kind = Kind::kSimple;
    while ((at = code.find_first_of(";{}(", at)) != kNowhere && code[at] != ';' &&
           code[at] != '}') {
      if (code[at] == '{') kind = kind_of_brace(file.code(trimmed(file, {begin, at})));
      if (kind != Kind::kSimple) break;
      at = past_brackets(file, at);
    }
    if (at == kNowhere) return;
    if (code[at] != '}') ++at;
    kind == Kind::kSimple ? nesting.add({begin, at}) : nesting.open({begin, at}, kind);
  }
}

// Lower case, and each statement on one line.
void join_fortran_lines(std::string& code) {
  for (size_t at = 0; at < code.size(); ++at) {
    code[at] = static_cast<char>(std::tolower(static_cast<unsigned char>(code[at])));
    if (code[at] != '&') continue;
    size_t end = std::min(code.find_first_not_of(kSpace, at + 1), code.size());
    if (end < code.size() && code[end] == '&') ++end;
    code.replace(at, end - at, end - at, ' ');
  }
}

bool ends_fortran_block(std::string_view head) {
  if (!head.starts_with("end") || contains(head, "=")) return false;
  return is_one_of(first_word(head.substr(3)), {"", "do", "if", "select", "block", "associate",
                                                "subroutine", "function", "program"});
}

void add_fortran_statement(SourceFile& file, Nesting& nesting, Span span) {
  std::string_view head = file.code(span);
  std::string_view word = first_word(head);
  // A construct may have a name.
  const size_t colon = head.find_first_not_of(' ', word.size());
  if (colon != kNowhere && head[colon] == ':' && !head.substr(colon).starts_with("::"))
    word = first_word(head.substr(colon));
  if (word == "do" && first_word(head.substr(2)).find_first_of("0123456789") == 0) {
    file.directives.insert(std::ranges::lower_bound(file.directives, span.begin), span.begin);
    nesting.add(span);
  } else if (ends_fortran_block(head)) {
    nesting.close(span.end);
  } else if (word == "else" || word == "elseif") {
    if (mentions(head, "where")) return nesting.add(span);
    nesting.close(span.begin);
    nesting.open(span, Kind::kBranch);
  } else if (word == "if" && !head.ends_with("then")) {
    const size_t action = std::min(past_brackets(file, span.begin), span.end);
    nesting.open({span.begin, action}, Kind::kBranch, false);
    nesting.add(trimmed(file, {action, span.end}));
  } else if (is_one_of(word, {"do", "if", "select", "block", "associate"})) {
    nesting.open(span, kind_by_keyword(word));
  } else if (word == "program" || (word != "end" && !contains(head, "::") &&
                                   (mentions(head, "subroutine") || mentions(head, "function")))) {
    nesting.open(span, Kind::kFunction);
  } else {
    nesting.add(span);
  }
}

void parse_fortran(SourceFile& file, Nesting& nesting) {
  join_fortran_lines(file.masked);
  for (size_t at = 0; at < file.masked.size(); ++at) {
    const size_t begin = at;
    at = std::min(file.masked.find_first_of(";\n", at), file.masked.size());
    const Span span = trimmed(file, {begin, at});
    if (span.begin != span.end) add_fortran_statement(file, nesting, span);
  }
}

void parse_python(SourceFile& file, Nesting& nesting) {
  const std::string_view code = file.masked;
  const auto column = [&file](size_t at) { return at - file.line_starts[file.line_of(at) - 1]; };
  size_t last_end = 0;
  for (size_t at = 0; (at = code.find_first_not_of(kSpace, at)) != kNowhere;) {
    const size_t begin = at;
    while ((at = code.find_first_of("\n([{\\", at)) != kNowhere && code[at] != '\n')
      at = code[at] == '\\' ? std::min(code.find('\n', at), code.size()) + 1
                            : past_brackets(file, at);
    at = std::min(at, code.size());
    while (nesting.current() != 0 &&
           column(begin) <= column(file.statements[nesting.current()].head.begin)) {
      nesting.close(last_end);
    }
    const Span span = trimmed(file, {begin, at});
    const std::string_view word = first_word(file.code(span));
    if (file.code(span).ends_with(':')) {
      nesting.open(span, word == "def" ? Kind::kFunction : kind_by_keyword(word));
    } else {
      // A whole block on one line would need a parser of expressions.
      if (kind_by_keyword(word) != Kind::kOther) file.directives.push_back(begin);
      nesting.add(span);
    }
    last_end = span.end;
  }
  while (nesting.current() != 0) nesting.close(last_end);
}

}  // namespace

void parse(SourceFile& file) {
  Masker(file).mask();
  Nesting nesting(file);
  if (file.language == Language::kPython) return parse_python(file, nesting);
  file.language == Language::kFortran ? parse_fortran(file, nesting) : parse_c(file, nesting);
}

}  // namespace hpcdiag::edits
