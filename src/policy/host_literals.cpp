// Finds the literals that a condition compares with a host, however they get there.

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "cel/parser.hpp"
#include "policy/condition.hpp"
#include "policy/host_spelling.hpp"

namespace outcall::policy {
namespace {

using cel::Expr;
using cel::Form;
using Exprs = std::vector<Expr*>;

bool is_sum(const Expr& expr) {
  return expr.is(Form::Operator, "+");
}

bool is_method_among(const Expr& expr, std::initializer_list<std::string_view> names) {
  return expr.form == Form::Method && std::ranges::contains(names, expr.text);
}

// Rewrites some other ways to say a thing as the way that the index and the warnings know.
void simplify(Expr& expr) {
  for (Expr& arg : expr.args) simplify(arg);
  if (expr.is(Form::Call, "matches") && expr.args.size() == 2) {
    expr.form = Form::Method;
  } else if (expr.is(Form::Method, "lowerAscii") && expr.args.size() == 1 &&
             field_among(expr.args[0], kHostFields)) {
    expr = Expr(std::move(expr.args[0]));
  } else if (is_sum(expr) && expr.args[0].form == expr.args[1].form &&
             (expr.args[0].form == Form::String || expr.args[0].form == Form::List)) {
    Expr sum = std::move(expr.args[0]);
    sum.text += expr.args[1].text;
    std::move(expr.args[1].args.begin(), expr.args[1].args.end(), std::back_inserter(sum.args));
    sum.begin = expr.begin;
    sum.end = expr.end;
    expr = std::move(sum);
  }
}

// How much of an expression's value is a host, from the least.
enum class Share : std::uint8_t {
  None,
  Mixed,  // A host and other text.
  Part,   // Text that is spelt as hosts are.
  Whole,
};

class HostLiterals {
 public:
  // Nested macros could make the search take exponential time.
  HostLiterals(const Expr& condition, std::vector<cel::Diagnostic>& warnings)
      : warnings_(warnings), steps_(4096 + 16 * std::int64_t{condition.end}) {}

  bool gave_up() const { return steps_ < 0; }

  void visit(Expr& expr) {
    if (expr.form == Form::Name) bind(expr);
    for (std::size_t i = 0; i < expr.args.size(); ++i) {
      if (expr.form == Form::Macro && i == 1) macros_.push_back(&expr);
      visit(expr.args[i]);
    }
    if (expr.form == Form::Macro) macros_.pop_back();
    if (expr.args.size() >= 2) visit_test(expr, expr.args[0], expr.args[1]);
  }

 private:
  // Counts one step and, while it lives, one level of recursion.
  struct Descent {
    explicit Descent(HostLiterals& search) : depth(++search.depth_) {
      search.steps_ = depth > 4 * cel::kMaxDepth ? -1 : search.steps_ - 1;
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth; }

    int& depth;
  };

  void bind(const Expr& name) {
    for (Expr* macro : macros_) {
      if (macro->args[1].text == name.text) ranges_[&name] = &macro->args.front();
    }
  }

  void visit_test(const Expr& test, Expr& left, Expr& right) {
    if (test.is(Form::Operator, "==") || test.is(Form::Operator, "!=")) {
      compare(values(left), values(right), HostUse::Whole);
    } else if (test.is(Form::Operator, "in")) {
      compare(values(left), items(right), HostUse::Whole);
    } else if (test.is(Form::Operator, "[]") && share(values(right)) != Share::None) {
      compare(values(right), items(left), HostUse::Whole);
    } else if (is_method_among(test, {"startsWith", "endsWith", "contains", "indexOf",
                                      "lastIndexOf", "matches"})) {
      compare(values(left), values(right),
              test.text == "startsWith" ? HostUse::Start
              : test.text == "endsWith" ? HostUse::Ending
              : test.text == "matches"  ? HostUse::Regex
                                        : HostUse::Inside);
    }
  }

  // `use` is that of `right`, if the host is on the left.
  void compare(const Exprs& left, const Exprs& right, HostUse use) {
    lookup_ = false;
    if (const Share host = share(left); host != Share::None) {
      respell(right, host, use);
    } else if (const Share other = share(right); other != Share::None) {
      respell(left, other, use == HostUse::Whole ? use : HostUse::Piece);
    }
  }

  // The expressions of which `expr` gives the value of one. Whatever cannot be followed further
  // stands for itself, and for its own items.
  Exprs values(Expr& expr) {
    const Descent descent(*this);
    if (gave_up()) return {};
    if (const auto range = ranges_.find(&expr); range != ranges_.end()) {
      return items(*range->second);
    }
    Exprs found;
    if (expr.form == Form::Conditional) {
      add_values(found, expr.args[1]);
      add_values(found, expr.args[2]);
    } else if ((expr.is(Form::Call, "dyn") || expr.is(Form::Call, "string")) &&
               expr.args.size() == 1) {
      return values(expr.args[0]);
    } else if (expr.form == Form::Select || expr.is(Form::Operator, "[]")) {
      for (Expr* whole : values(expr.args[0])) add_members(found, *whole, expr);
    } else {
      found.push_back(&expr);
    }
    return found;
  }

  void add_values(Exprs& found, Expr& expr) {
    const Exprs more = values(expr);
    found.insert(found.end(), more.begin(), more.end());
  }

  // What `access`, an index or a selection, may take from `whole`.
  void add_members(Exprs& found, Expr& whole, const Expr& access) {
    if (whole.form != Form::List && whole.form != Form::Map) return found.push_back(&whole);
    const Expr& key = access.form == Form::Select ? access : access.args[1];
    const bool named = access.form == Form::Select || key.form == Form::String;
    const bool numbered = key.form == Form::Constant && key.constant.is(cel::Kind::Int);
    for (std::size_t i = 0; i < whole.args.size() && --steps_ >= 0; ++i) {
      const bool taken = whole.form == Form::List
                             ? !numbered || key.constant.as_int() == static_cast<std::int64_t>(i)
                             : i % 2 == 1 && (!named || whole.args[i - 1].form != Form::String ||
                                              whole.args[i - 1].text == key.text);
      if (taken) add_values(found, whole.args[i]);
    }
  }

  // As `values`, for a list's items or a map's keys.
  Exprs items(Expr& expr) {
    const Descent descent(*this);
    Exprs found;
    for (Expr* whole : values(expr)) {
      if (whole->form == Form::List || whole->form == Form::Map) {
        for (std::size_t i = 0; i < whole->args.size() && !gave_up();
             i += whole->form == Form::Map ? 2 : 1) {
          add_values(found, whole->args[i]);
        }
      } else if (is_sum(*whole) || whole->is(Form::Macro, "filter")) {
        for (std::size_t i = 0; i < (is_sum(*whole) ? 2U : 1U); ++i) {
          const Exprs more = items(whole->args[i]);
          found.insert(found.end(), more.begin(), more.end());
        }
      } else if (whole->is(Form::Macro, "map")) {
        add_values(found, whole->args.back());
      } else {
        found.push_back(whole);
      }
    }
    return found;
  }

  Share share(const Exprs& exprs) {
    Share most = Share::None;
    for (Expr* expr : exprs) most = std::max(most, share_of(*expr));
    return most;
  }

  Share share_of(Expr& expr) {
    const Descent descent(*this);
    if (const auto field = field_among(expr, kHostFields)) {
      lookup_ |= *field == Field::Query;
      return Share::Whole;
    }
    if (expr.is(Form::Method, "upperAscii") || expr.form == Form::Macro) return Share::None;
    bool some = false;
    bool all = true;
    for (Expr& arg : expr.args) {
      const Share part = share(values(arg));
      some |= part != Share::None;
      all &= part >= Share::Part || arg.form == Form::Constant ||
             (arg.form == Form::String && is_spelt_as_host(arg.text));
    }
    if (!some) return Share::None;
    const bool keeps_spelling =
        is_sum(expr) || is_method_among(expr, {"split", "substring", "charAt", "replace", "trim",
                                               "reverse", "lowerAscii", "join"});
    return all && keeps_spelling ? Share::Part : Share::Mixed;
  }

  // `exprs` are put to `use` on something that has this share of a host.
  void respell(const Exprs& exprs, Share host, HostUse use) {
    const Descent descent(*this);
    if (host == Share::Part && use != HostUse::Regex) use = HostUse::Piece;
    const HostUse part = use == HostUse::Regex ? use : HostUse::Piece;
    const bool at_end =
        use == HostUse::Whole || use == HostUse::Ending || use == HostUse::LastPiece;
    for (Expr* expr : exprs) {
      if (host != Share::Mixed && expr->form == Form::String) {
        respell_host_literal(*expr, use, lookup_, warnings_);
      } else if (host != Share::Mixed && is_sum(*expr)) {
        respell(values(expr->args[0]), host, part);
        respell(values(expr->args[1]), host, at_end ? HostUse::LastPiece : part);
      } else {
        warn_within(*expr);
      }
    }
  }

  void warn_within(Expr& expr) {
    const Descent descent(*this);
    if (expr.form == Form::String) warn_of_unspelt_host(expr, warnings_);
    if (expr.is(Form::Method, "lowerAscii")) return;
    for (Expr& arg : expr.args) {
      for (Expr* value : values(arg)) warn_within(*value);
    }
  }

  std::vector<cel::Diagnostic>& warnings_;
  std::int64_t steps_;
  int depth_ = 0;
  Exprs macros_;                                   // Those around the current node.
  std::unordered_map<const Expr*, Expr*> ranges_;  // For each use of a macro's variable.
  bool lookup_ = false;                            // The host in question may be `dns.query`.
};

}  // namespace

void normalise_hosts(Expr& condition, std::vector<cel::Diagnostic>& warnings) {
  simplify(condition);
  bool reads_host = false;
  cel::walk(condition,
            [&](const Expr& expr) { reads_host |= field_among(expr, kHostFields).has_value(); });
  if (!reads_host) return;
  HostLiterals literals(condition, warnings);
  literals.visit(condition);
  if (literals.gave_up()) {
    warnings.push_back({condition.begin,
                        "this condition is too involved to check its host names; write each in "
                        "lower case and punycode"});
  }
}

}  // namespace outcall::policy
