// The commands that write and approve a project's .outcall/.

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/output.hpp"
#include "cli/project/launch.hpp"
#include "cli/project/rule_edit.hpp"
#include "cli/project/running.hpp"
#include "cli/project/scaffold.hpp"
#include "cli/run/request.hpp"
#include "cli/run/targets.hpp"
#include "cli/service.hpp"

namespace outcall::cli {
namespace {

Result<ProjectEditor> edit_here() {
  return current_directory().and_then(ProjectEditor::open);
}

void name_those_left_out(const Client& client, const Project& project) {
  for (const Visitor& visitor : running_in(client, project.root).value_or(std::vector<Visitor>())) {
    if (visitor.saw_project) continue;
    print_notice(fmt::format(
        "{} does not get these rules, as it was started before {}/ existed; run it again",
        visitor.name, kProjectFolder));
  }
}

// Gives the project's running containers its rules, or says why they wait.
Result<> put_in_force(const Client& client, const Project& project) {
  const auto trusted = is_trusted(project);
  if (!trusted) return fail(trusted);
  if (!*trusted) {
    print_notice(fmt::format(
        "not in force yet: {}/ has changes that you have not approved; run \"outcall trust\"",
        kProjectFolder));
    return {};
  }
  const auto rules = project.rules();
  if (!rules) return fail(rules);
  for (const std::string& warning : (*rules)->warnings()) print_notice("warning: " + warning);
  // With no daemon, the next run loads them.
  if (!is_daemon_present(client)) return {};
  auto sent = send_rules(client, project);
  if (!sent) sent.error().message.insert(0, "the rules are saved, but not in force yet: ");
  return sent.transform([&] { name_those_left_out(client, project); });
}

Result<int> init_project(const Arguments& arguments, const Client& client) {
  auto editor = edit_here();
  if (!editor) return fail(editor);
  auto recipe = pick_recipe(editor->project(), arguments.value(kRecipeArgument.name));
  if (!recipe && recipe.error().fault == Fault::NotFound) recipe = nullptr;
  if (!recipe) return fail(recipe);
  const auto written =
      write_first_files(*editor, *recipe, ProjectEditor::Basis::Fresh, arguments.has("--force"));
  if (!written) return fail(written);
  Rows rows;
  for (const auto& file : first_files(editor->project(), *recipe)) {
    const bool is_new = std::count(written->begin(), written->end(), file.first) != 0;
    rows.push_back({is_new ? "wrote" : "kept", shown_path(file.first)});
  }
  print_table(rows);
  if (written->size() < rows.size()) print_line("--force overwrites what was kept.");
  print_line("Next: outcall run {}", *recipe != nullptr ? (*recipe)->id : "--image IMAGE");
  if (const auto loaded = put_in_force(client, editor->project()); !loaded) return fail(loaded);
  return 0;
}

Result<int> trust_project(const Arguments& arguments, const Client& client) {
  const auto project = Project::here();
  if (!project) return fail(project);
  if (!project->exists()) {
    return fail(Fault::NotFound, "there is no {}/ here; \"outcall init\" writes one",
                kProjectFolder);
  }
  const auto trusted = is_trusted(*project);
  if (!trusted) return fail(trusted);
  if (!*trusted) {
    const auto approved = describe_unapproved(*project).and_then([&](const std::string& changes) {
      print_text(changes);
      return arguments.has("--yes") ? approve(*project) : ask_approval(*project);
    });
    if (!approved) return fail(approved);
  }
  print_line("{} is trusted.", (project->root / kProjectFolder).native());
  const auto usable = edit_here().and_then([&](const ProjectEditor& editor) {
    return put_in_force(client, editor.project()).and_then([&] {
      return editor.project().settings();
    });
  });
  if (!usable) print_notice(usable.error().message);
  return 0;
}

Result<const Recipe*> recipe_to_edit(const Arguments& arguments, const Project& project) {
  const auto named = arguments.value("--recipe");
  return named ? find_recipe(*named) : default_recipe(project);
}

// That which the next run would use, if it is there already; else that of a running container.
std::optional<std::string> image_at_hand(const Arguments& arguments, const Client& client) {
  const auto project = Project::here();
  if (!project || is_trusted(*project) != true || !is_daemon_present(client)) return std::nullopt;
  const AgentFile settings = project->settings().value_or(AgentFile());
  auto image = settings.flags.value(kImageOption.name);
  if (const Recipe* recipe = recipe_to_edit(arguments, *project).value_or(nullptr);
      !image && recipe != nullptr) {
    const auto plan = ImagePlan::of(*project, *recipe, settings.flags.values(kBuildArgOption.name),
                                    settings.packages);
    if (plan) image = plan->tag();
  }
  if (image && has_image(client, *image) == true) return image;
  for (const Visitor& visitor :
       running_in(client, project->root).value_or(std::vector<Visitor>())) {
    if (visitor.saw_project) return visitor.image;
  }
  return std::nullopt;
}

Result<NpmRegistry> project_npm_registry(const Arguments& arguments, const Client& client) {
  auto registry = host_npm_registry();
  if (!registry || !registry->url.empty()) return registry;
  if (const auto image = image_at_hand(arguments, client))
    return image_npm_registry(client, *image);
  print_notice(
      "there is no npm here and no image of this project to ask, so the public registry is "
      "allowed\n"
      "If the image names a mirror, give this command again after a run.");
  return registry;
}

Result<Allowances> wanted_rules(const Arguments& arguments, const Client& client) {
  Allowances wanted;
  for (const std::string& target : arguments.values("TARGET")) {
    auto rules = allowances_for(target, [&] { return project_npm_registry(arguments, client); });
    if (!rules) {
      return rules.error().fault == Fault::Invalid ? bad_argument("TARGET", rules) : fail(rules);
    }
    for (Allowance& rule : *rules) {
      rule.allow_private = rule.allow_private || arguments.has("--allow-private");
      wanted.push_back(std::move(rule));
    }
  }
  return wanted;
}

Result<> append_rules(ProjectEditor& editor, const Recipe* recipe, const Allowances& wanted) {
  Project project = editor.project();
  if (const auto rules = project.rules(); !rules) return fail(rules);
  const std::string name = rule_file_name(recipe);
  // A recipe's file always begins with its provider, as no run writes to one that exists.
  const bool is_new = project.files.emplace(name, first_files(project, recipe).at(name)).second;
  const Allowances added = missing_from(project.rule_files(), wanted);
  if (added.empty() && !is_new) {
    print_line("Allowed already; nothing changed.");
    return {};
  }
  auto text = with_rules_appended({shown_path(name), project.files.at(name).text}, added);
  if (!text) return fail(text);
  auto written = editor.write(name, std::move(*text), ProjectEditor::Basis::Previous);
  if (!written) return written;
  print_line("{} {}", added.empty() ? "Allowed already; wrote" : "Added to", shown_path(name));
  for (const Allowance& rule : added) print_line("  {}: {}", rule.id, fmt::join(rule.hosts, ", "));
  return {};
}

Result<int> allow_targets(const Arguments& arguments, const Client& client) {
  const auto wanted = wanted_rules(arguments, client);
  if (!wanted) return fail(wanted);
  auto editor = edit_here();
  if (!editor) return fail(editor);
  const auto recipe = recipe_to_edit(arguments, editor->project());
  if (!recipe) return fail(recipe);
  auto done = append_rules(*editor, *recipe, *wanted);
  if (done) done = put_in_force(client, editor->project());
  if (!done) return fail(done);
  return 0;
}

}  // namespace

void add_project_commands(Commands& commands) {
  commands.push_back(
      {"allow",
       "Let this project's containers reach a host or a preset",
       {{"TARGET", "", "A preset, HOST, *.SUFFIX, HOST:PORT or URL", true, true},
        {"--recipe", "RECIPE", "Write to that recipe's rule file (default: the project's)"},
        {"--allow-private", "", "Let those targets be private addresses"}},
       allow_targets,
       "It adds rules to .outcall/rules/. Running containers get them at once.\n\n"
       "Examples:\n"
       "  outcall allow npm github\n"
       "  outcall allow docs.example.org git.example.org:22\n"});
  commands.push_back({"init",
                      "Write this project's .outcall/",
                      {kRecipeArgument, {"--force", "", "Overwrite the files that exist"}},
                      init_project,
                      "\"outcall run\" writes missing files too; this lets you edit them first.\n\n"
                      "Examples:\n"
                      "  outcall init claude\n"});
  commands.push_back(
      {"trust",
       "Read and approve a cloned or changed .outcall/",
       {{.name = "--yes", .help = "Approve without asking", .letter = 'y'}},
       trust_project,
       "Nothing is built, loaded or run from files that you have not approved. Running containers\n"
       "get the approved rules at once.\n\n"
       "Examples:\n"
       "  outcall trust\n"});
}

}  // namespace outcall::cli
