#include "wire/approvals.hpp"

#include <set>

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/duration.hpp"
#include "cli/output.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

constexpr int kWatchPauseMs = 250;
// So that a key meant for one question does not answer the next.
constexpr int kAfterLostQuestionMs = 1500;
constexpr std::int64_t kPromptedApprovalSecs = 600;

using Questions = std::vector<wire::Question>;

Result<Questions> open_questions(const Client& client) {
  return client.get("/approvals").and_then(wire::from_json<Questions>);
}

std::string target_of(const wire::Question& question) {
  return HostPort{question.host, question.port}.text();
}

std::string requests_of(const wire::Question& question) {
  if (question.method == "CONNECT") return "a connection";
  if (!question.method) return "requests with several methods";
  return fmt::format("{} {}", *question.method, question.path.value_or("of several paths"));
}

std::string describe_question(const wire::Question& question) {
  return fmt::format("{}: {} to {} ({})", question.id, question.container, target_of(question),
                     requests_of(question));
}

std::string time_left(const wire::Question& question) {
  if (!question.expires_in_secs) return "always";
  return format_duration(std::chrono::seconds(*question.expires_in_secs));
}

void print_questions(const Questions& questions, bool standing) {
  if (questions.empty()) return print_line("No {}.", standing ? "standing approvals" : "questions");
  Rows rows{standing ? Rows::value_type{"ID", "FOR", "DESTINATION", "TIME LEFT"}
                     : Rows::value_type{"ID", "CONTAINER", "DESTINATION", "TIME LEFT", "WAITING",
                                        "RULE", "REQUEST"}};
  for (const wire::Question& question : questions) {
    const std::string who =
        question.expires_in_secs ? question.container : "agent " + question.agent;
    auto& row = rows.emplace_back();
    row = {question.id, who, target_of(question), time_left(question)};
    if (standing) continue;
    row.insert(row.end(), {std::to_string(question.waiting), question.rule.value_or("-"),
                           requests_of(question)});
  }
  print_table(rows);
}

// Denies without `terms`.
Result<int> answer_question(const Arguments& arguments, const Client& client, const std::string& id,
                            const std::optional<wire::Approve>& terms) {
  if (!id.starts_with("ask-") || !parse_number<std::uint64_t>(std::string_view(id).substr(4))) {
    return bad_usage("{} is not a question's id; \"outcall approvals\" lists them", quote(id));
  }
  const auto data = terms ? client.post("/approvals/" + id + "/approve", wire::to_json(*terms))
                          : client.post("/approvals/" + id + "/deny");
  const auto question = data.and_then(wire::from_json<wire::Question>);
  if (!question) return fail(question);
  return show(arguments, data, [&](const wire::Json&) {
    print_line("{} {}.", terms ? "Approved" : "Denied", describe_question(*question));
    if (!terms || (!terms->always && !terms->expires_in_secs)) return;
    print_line("{} may reach {} {}, or until \"outcall deny {}\".",
               terms->always ? "Agent " + question->agent : question->container,
               target_of(*question), terms->always ? "from now on" : "for " + time_left(*question),
               id);
  });
}

bool input_within(int milliseconds) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return ::poll(&input, 1, milliseconds) > 0;
}

// False at the end of the input.
Result<bool> prompt_for(const Client& client, wire::Question shown) {
  const auto show_prompt = [&] {
    ::tcflush(STDIN_FILENO, TCIFLUSH);
    print_line("{}", describe_question(shown));
    print_line("  Allow? y: once, t: for 10 minutes, a: always, n: no, Enter: skip");
  };
  show_prompt();
  while (!input_within(kWatchPauseMs)) {
    const auto questions = open_questions(client);
    if (!questions) return fail(questions);
    const auto same = std::find_if(questions->begin(), questions->end(),
                                   [&](const auto& question) { return question.id == shown.id; });
    if (same == questions->end()) {
      print_line("  {} has ended.", shown.id);
      ::poll(nullptr, 0, kAfterLostQuestionMs);
      return true;
    }
    if (requests_of(*same) == requests_of(std::exchange(shown, *same))) continue;
    show_prompt();
  }
  std::array<char, 256> line{};
  const ssize_t size = ::read(STDIN_FILENO, line.data(), line.size());
  if (size <= 0) return false;
  const std::string reply = to_lower(trim({line.data(), static_cast<std::size_t>(size)}));
  std::optional<wire::Approve> terms;
  if (reply == "y" || reply == "yes") terms.emplace();
  if (reply == "t") terms = {.expires_in_secs = kPromptedApprovalSecs};
  if (reply == "a" || reply == "always") terms = {.always = true};
  if (!terms && reply != "n" && reply != "no") {
    print_line("  Skipped {}.", shown.id);
  } else if (const auto done = answer_question({}, client, shown.id, terms); !done) {
    print_notice(done.error().message);
  }
  return true;
}

Result<int> watch_questions(const Arguments& arguments, const Client& client) {
  const bool json = arguments.has("--json");
  const bool prompts = !json && ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1;
  if (prompts) print_line("Waiting for questions. Ctrl-C ends this.");
  std::set<std::string> seen;
  while (true) {
    const auto questions = open_questions(client);
    if (!questions) return fail(questions);
    const auto next = std::find_if(questions->begin(), questions->end(), [&](const auto& question) {
      return !seen.contains(question.id);
    });
    if (next == questions->end()) {
      if (questions->empty()) seen.clear();
      ::poll(nullptr, 0, kWatchPauseMs);
      continue;
    }
    seen.insert(next->id);
    if (json) {
      print_json(wire::to_json(*next));
    } else if (!prompts) {
      print_line("{}", describe_question(*next));
    } else if (const auto more = prompt_for(client, *next); !more || !*more) {
      return more.transform([](bool) { return 0; });
    }
  }
}

Result<int> list_questions(const Arguments& arguments, const Client& client) {
  const bool standing = arguments.has("--standing");
  if (arguments.has("--watch")) {
    if (standing) return bad_usage("--watch follows open questions, so it takes no --standing");
    return watch_questions(arguments, client);
  }
  const auto data = client.get("/approvals", "standing", standing ? "true" : "false");
  const auto questions = data.and_then(wire::from_json<Questions>);
  if (!questions) return fail(questions);
  return show(arguments, data, [&](const wire::Json&) { print_questions(*questions, standing); });
}

Result<int> approve_question(const Arguments& arguments, const Client& client) {
  wire::Approve terms;
  if (arguments.has("--always")) terms.always = true;
  if (const auto text = arguments.value("--for")) {
    if (terms.always) return bad_usage("give only one of --for and --always");
    const auto duration = parse_term(*text);
    if (!duration) return bad_argument("--for", duration);
    terms.expires_in_secs = duration->count();
  }
  return answer_question(arguments, client, *arguments.value("ID"), terms);
}

Result<int> deny_question(const Arguments& arguments, const Client& client) {
  return answer_question(arguments, client, *arguments.value("ID"), std::nullopt);
}

}  // namespace

void add_approval_commands(Commands& commands) {
  const Option id{"ID", "", "Such as ask-17", true};
  commands.push_back({"approvals",
                      "List the requests that wait for your answer",
                      {{"--watch", "", "Follow them and, on a terminal, ask you about each"},
                       {"--standing", "", "List the approvals that are still in force"},
                       kJsonOption},
                      list_questions,
                      "Example:\n  outcall approvals --watch\n"});
  commands.push_back(
      {"approve",
       "Let the requests of a question through",
       {id,
        {"--for", "DURATION", "Also say yes to that container, host and port for this long"},
        {"--always", "", "Also say yes to that agent, host and port from now on"},
        kJsonOption},
       approve_question,
       "An approval never overrides a block rule or opens a private address.\n\n"
       "Example:\n"
       "  outcall approve ask-17 --for 10m\n"});
  commands.push_back({"deny",
                      "Block the requests of a question, or withdraw an approval",
                      {id, kJsonOption},
                      deny_question,
                      "Example:\n  outcall deny ask-17\n"});
}

}  // namespace outcall::cli
