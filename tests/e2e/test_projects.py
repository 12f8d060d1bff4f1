"""Projects, as an ordinary user has them: trust, settings, rules and the recipe's image and home.

The agent here is a shell under the name `claude`. test_recipes.py runs the real ones.
"""

import json
import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from lab import DEADLINE, eventually, layout, read_exactly
from lab.docker import Container
from lab.terminal import Terminal

KEY = "sk-ant-api03-dummy-value"
DOCKERFILE = f"""\
ARG BASE_IMAGE={layout.BUSYBOX_IMAGE}
FROM ${{BASE_IMAGE}}
COPY claude /usr/local/bin/
"""
ALLOW_ALL = 'version: "1"\nrules:\n  - {id: all, condition: "true", action: allow}\n'
IMAGE = ["--image", layout.BUSYBOX_IMAGE]


class Project:
    def __init__(self, person, name):
        self.person, self.name, self.path = person, name, person.home / name
        person.run("mkdir", "-p", self.path)

    def options(self, env=None):
        return self.person.options(self.name, {"ANTHROPIC_API_KEY": KEY} | (env or {}))

    def outcall(self, *arguments, env=None, **options):
        return self.person.run("outcall", *arguments, at=self.name, env=self.options(env)["env"],
                               **options)

    def fails(self, *arguments, **options):
        done = self.outcall(*arguments, check=False, **options)
        assert done.returncode != 0, done
        return done.stderr

    def write(self, name, text):
        self.person.run("sh", "-c", 'mkdir -p "${0%/*}" && cat >"$0"', f".outcall/{name}",
                        at=self.name, input=text)

    def read(self, name):
        return (self.path / ".outcall" / name).read_text()

    def trust(self, name=None, text=None):
        if name:
            self.write(name, text)
        return self.outcall("trust", "--yes")

    def init(self):
        self.outcall("init", "claude")
        self.write("recipes/claude/claude", '#!/bin/sh\nexec sh -c "$*"\n')
        (self.path / ".outcall/recipes/claude/claude").chmod(0o755)
        self.trust("recipes/claude/Dockerfile", DOCKERFILE)
        return self

    def agent(self, script, *flags, **options):
        return self.outcall("run", *flags, "--", script, **options)

    def start(self, *flags, **options):
        return Container(self.agent("sleep 600", "--detach", *flags, **options).stdout.strip())


@pytest.fixture
def shop(ada):
    return Project(ada, "My Shop").init()


def reaches(container, host):
    return container.curl(f"https://{host}/").returncode == 0


def test_a_cloned_allow_all_does_not_run_until_trusted(ada, docker, internet):
    ada.repository("theirs")
    Project(ada, "theirs").write("rules/open.yaml", ALLOW_ALL)
    Project(ada, "theirs").write("recipes/claude/note", "\x1b[2J\n")
    ada.sh("git add . && git commit -qm open && git clone -q . ../clone", at="theirs")
    clone = Project(ada, "clone")
    fetch = ["run", *IMAGE, "--", "curl", "-sS", "https://blocked.test/"]

    for command in (fetch, ["run", "claude"]):
        assert "outcall trust" in clone.fails(*command)
    # These write files of their own, and vouch for no other.
    clone.outcall("init", "--force")
    assert "not in force" in clone.outcall("allow", "example.org").stderr
    assert "--yes" in clone.fails("trust") and "outcall trust" in clone.fails(*fetch)
    assert ada.daemon.get("/api/v1/rules") == [] and docker.names() == []

    for answer, status in (("\n", 1), ("y\n", 0)):
        assert internet["blocked.test"].seen == []
        with Terminal(["outcall", *fetch], **clone.options()) as terminal:
            shown = terminal.expect("[y/N]")
            assert 'condition: "true"' in shown and "\x1b[2J" not in shown
            assert "rules/claude.yaml" not in shown
            terminal.type(answer)
            assert terminal.wait() == status
    assert clone.outcall(*fetch).stdout == internet["blocked.test"].greeting

    # Approval goes with the path and the content.
    ada.sh("cp -r clone copy")
    assert "outcall trust" in Project(ada, "copy").fails(*fetch)
    for change in ("echo >>rules/open.yaml", "rm rules/open.yaml", "touch rules/new.yml",
                   "chmod +x recipes/claude/Dockerfile", "echo 'name: x' >agent.yaml",
                   "rm agent.yaml"):
        ada.sh(change, at="clone/.outcall")
        assert "outcall trust" in clone.fails("run"), change
        clone.trust()


def test_what_runs_is_what_was_shown(shop, internet):
    shop.write("rules/more.yaml", "# harmless\n")
    with Terminal(["outcall", "run", "--", "curl https://blocked.test/"],
                  **shop.options()) as terminal:
        assert "# harmless" in terminal.expect("[y/N]")
        shop.write("rules/more.yaml", ALLOW_ALL)
        terminal.type("y\n")
        assert "id: all" in terminal.expect("[y/N]")
        terminal.type("n\n")
        assert terminal.wait() == 1
    assert internet["blocked.test"].seen == []


def test_an_agent_cannot_give_itself_rules(ada, shop, internet):
    before = shop.read("rules/claude.yaml")
    for attempt in ("echo >>.outcall/rules/claude.yaml", "touch .outcall/rules/x.yaml",
                    "rm .outcall/agent.yaml", "mv .outcall old", "mv .outcall/rules .outcall/r"):
        assert shop.agent(attempt, check=False).returncode != 0, attempt
    assert shop.read("rules/claude.yaml") == before and shop.agent("echo ok").stdout == "ok\n"

    # Where there is no .outcall/ it can make one, which is then nobody's: not even if the user
    # once approved those very bytes there.
    bare = Project(ada, "bare")
    bare.trust("rules/open.yaml", ALLOW_ALL)
    ada.sh("rm -r bare/.outcall")
    plant = "mkdir -p .outcall/rules && cat >.outcall/rules/open.yaml"
    bare.outcall("run", *IMAGE, "--", "sh", "-c", plant, input=ALLOW_ALL)
    assert "outcall trust" in bare.fails("run", *IMAGE, "--", "curl", "https://blocked.test/")
    assert internet["blocked.test"].seen == []

    ada.sh("rm -r bare/.outcall/rules; ln -s ~/.gitconfig bare/.outcall/agent.yaml")
    for command in (["trust", "--yes"], ["init", "--force"], ["allow", "npm"], ["run", "claude"]):
        assert "agent.yaml is a symlink" in bare.fails(*command)
    inside = {"XDG_STATE_HOME": str(shop.path / "state")}
    assert "XDG_STATE_HOME" in shop.fails("run", env=inside)


def test_two_projects_never_get_each_others_rules_or_secrets(ada, internet):
    provider = internet.host("api.anthropic.com")
    projects = [Project(ada, f"{team}/app").init() for team in ("red", "blue")]
    hosts = ["example.org", "allowed.test"]
    agents = []
    for project, host in zip(projects, hosts):
        project.outcall("allow", host)
        agents.append(project.start(env={"ANTHROPIC_API_KEY": f"{KEY}-{host}"}))
    outsider = ada.daemon.create()
    placeholders = [agent.sh("echo $ANTHROPIC_API_KEY").stdout.strip() for agent in agents]
    assert placeholders[0] != placeholders[1]

    def check():
        assert [[reaches(agent, host) for host in hosts] for agent in (*agents, outsider)] == [
            [True, False], [False, True], [False, False]]
        provider.requests.clear()
        for agent in agents:
            for placeholder in placeholders:
                agent.curl("-H", f"X-Api-Key: {placeholder}", "https://api.anthropic.com/")
        assert [request.headers["X-Api-Key"] for request in provider.requests] == [
            f"{KEY}-{hosts[0]}", placeholders[1], placeholders[0], f"{KEY}-{hosts[1]}"]

    check()
    ada.daemon.restart("--operator-group", ada.GROUP)
    check()
    # The next run of a project has the same placeholder, whatever the key is by then.
    assert projects[0].agent("echo $ANTHROPIC_API_KEY").stdout.strip() == placeholders[0]


def test_allow_reaches_running_containers_and_the_summary_suggests_it(ada, shop, internet):
    agent = shop.start()
    done = shop.agent("curl https://example.org/; curl https://allowed.test/", check=False)
    advice = re.search(r"run: outcall (allow .*)", done.stderr)[1].split()
    assert sorted(advice) == ["allow", "allowed.test", "example.org"]
    assert not reaches(agent, "example.org")

    shop.trust("rules/claude.yaml", shop.read("rules/claude.yaml") + "# my note\n")
    shop.outcall(*advice, "allowed.test:7", "--recipe", "claude")
    assert reaches(agent, "example.org") and reaches(agent, "allowed.test")
    written = shop.read("rules/claude.yaml")
    assert "# my note\n" in written
    assert "nothing changed" in shop.outcall("allow", "Example.org", "api.anthropic.com").stdout
    assert shop.read("rules/claude.yaml") == written

    assert "Decision: allow" in shop.outcall("explain", "example.org").stdout
    assert "Decision: block" in ada.run("outcall", "explain", "example.org").stdout
    rule, = [r for r in ada.daemon.get("/api/v1/rules") if r["id"] == "example.org"]
    assert (rule["tier"], rule["scope"], rule["file"]) == (
        "project", str(shop.path), ".outcall/rules/claude.yaml") and rule["hits"] > 0
    replay = ada.daemon.post("/api/v1/audit/replay", {"files": {}})
    assert replay["replayed"] > 0
    assert [c for c in replay["changed"] if c["new_decision"] == "block"] == []

    # Taking a rule away ends the connections that relied on it.
    with agent.connect(agent.resolve("allowed.test")[0], 7) as echo:
        echo.sendall(b"a")
        assert read_exactly(echo, 1) == b"a"
        shop.trust("rules/claude.yaml", 'version: "1"\n')
        with pytest.raises((OSError, EOFError)):
            echo.sendall(b"b")
            read_exactly(echo, 1)
    assert not reaches(agent, "example.org")


def test_allow_names_a_container_that_is_older_than_the_project(ada):
    project = Project(ada, "shop")
    project.outcall("run", *IMAGE, "-d", "--name", "early", "--", "sleep", "600")
    assert "early does not get these rules" in project.outcall("allow", "example.org").stderr
    project.outcall("run", *IMAGE, "-d", "--name", "later", "--", "sleep", "600")
    assert "later" not in project.outcall("allow", "allowed.test").stderr


def test_allow_asks_the_projects_image_where_the_host_has_no_npm(ada, shop):
    ada.sh("mkdir bin; ln -s /bin/sh $(command -v outcall) bin")

    def allow_npm():
        return shop.outcall("allow", "npm", env={"PATH": f"{ada.home}/bin"})

    shop.trust("recipes/claude/Dockerfile", DOCKERFILE + (
        "ARG MIRROR=one\nRUN echo echo https://$MIRROR.test/ >/bin/npm; chmod +x /bin/npm\n"))
    done = allow_npm()
    assert "registry.npmjs.org" in done.stdout and "no image of this project" in done.stderr
    shop.start("--build-arg", "MIRROR=running")
    assert "running.test" in allow_npm().stdout
    shop.agent("true")
    assert "one.test" in allow_npm().stdout
    shop.write("agent.yaml", "# not approved\n")
    assert "no image of this project" in allow_npm().stderr


def test_project_rules_by_the_api(daemon, internet):
    def load(text, project="/srv/shop/"):
        return daemon.request("POST", "/api/v1/project/rules",
                              {"project": project, "rule_file": text})

    def rules(*pairs):
        return json.dumps({"version": 1, "rules": [
            {"id": host, "hosts": [host], "action": action} for host, action in pairs]})

    daemon.set_rules([{"id": "no", "hosts": ["blocked.test"], "action": "block"}])
    agent = daemon.create(project="/srv/shop", rule_file=rules(("allowed.test", "allow")))
    assert load(rules(("example.org", "allow"), ("blocked.test", "allow"),
                      ("allowed.test", "block"))).data == {"rules_loaded": 3, "warnings": []}
    bad = load("version: 1\nrules: [{id: x}]")
    assert bad.status == 422 and bad.error.endswith("Previous rules remain active.")
    assert load("", "shop").status == 422
    # The operator's rules come first, then the container's own.
    assert [reaches(agent, host) for host in ("example.org", "blocked.test", "allowed.test")] == [
        True, False, True]
    explained = daemon.post("/api/v1/rule/explain",
                            {"target": "example.org", "container": agent.name})
    assert explained["decision"] == "allow"

    # Projects with no container do not pile up.
    for number in range(105):
        load(rules(("example.org", "allow")), f"/srv/{number}")
    scopes = {rule["scope"] for rule in daemon.get("/api/v1/rules")} - {None, agent.name}
    assert len(scopes) == 101 and {"/srv/shop", "/srv/104"} <= scopes
    for scope in scopes:
        assert load("", scope).data["rules_loaded"] == 0
    assert not reaches(agent, "example.org")


def test_five_runs_at_once_build_one_image_and_take_five_names(shop):
    shop.trust("recipes/claude/Dockerfile", DOCKERFILE + "RUN echo five\n")
    assert "--no-build" in shop.fails("run", "--no-build")
    runs = [subprocess.Popen(["outcall", "run", "-d", "--", "sleep 600"], text=True,
                             stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                             stderr=subprocess.PIPE, **shop.options()) for _ in range(5)]
    names, notes = zip(*(process.communicate(timeout=6 * DEADLINE) for process in runs))
    assert sorted(names) == [f"my-shop-{number}\n" for number in range(1, 6)], notes
    assert sum("RUN echo five" in note for note in notes) == 1
    shop.outcall("rm", "--force", "my-shop-2")
    assert shop.start("--no-build").name == "my-shop-2"


def test_the_image_follows_the_recipe_and_a_failed_build_says_why(shop, docker):
    long_name = "deep/" + "n" * 120
    shop.write(f"recipes/claude/{long_name}", "carried\n")
    shop.write("agent.yaml", "packages: [make, jq]\nbuild_args: {WORD: filed}\n")
    shop.trust("recipes/claude/Dockerfile", DOCKERFILE + (
        "ARG PACKAGES\nARG WORD\nCOPY deep /deep\nRUN echo $PACKAGES $WORD >/built\n"))
    assert shop.agent(f"cat /built /{long_name}").stdout == "jq make filed\ncarried\n"
    assert shop.agent("true").stderr == ""
    assert shop.agent("cat /built; python3 -c 'print(1)'", "--build-arg", "WORD=typed",
                      "--build-arg", f"BASE_IMAGE={layout.PYTHON_IMAGE}"
                      ).stdout == "jq make typed\n1\n"

    shop.trust("recipes/claude/Dockerfile", DOCKERFILE + "RUN echo no$((1+1))way >&2; exit 3\n")
    error = shop.fails("run")
    assert "no2way" in error and "recipes/claude/Dockerfile" in error and "\\x1b" not in error

    # A build ends with the command that asked for it.
    shop.trust("recipes/claude/Dockerfile", DOCKERFILE + "RUN echo at$((1+1))work; sleep 600\n")
    with Terminal(["outcall", "run"], **shop.options()) as terminal:
        terminal.expect("at2work")
        terminal.type("\x03")
        terminal.wait()
    eventually(lambda: docker.names() == [], "the build to end")


def test_settings_and_the_flags_that_win(ada, shop, internet):
    ada.sh("mkdir docs; echo read me >docs/a")
    shop.trust("agent.yaml", f"""\
image: {layout.BUSYBOX_IMAGE}
entrypoint: [sh, -c]
command: ['echo $PWD $A $B $C $TOKEN; cat /docs/a; curl -s https://example.org/']
workspace: /src/app
env: {{A: filed, B: 2, C: }}
allow: [example.org]
secrets: [TOKEN=example.org]
volumes: ["~/docs:/docs:ro"]
name: filed
resources: {{memory: 64m, cpus: 512, pids: 99}}
""")
    env = {"C": "mine", "TOKEN": "hidden"}
    assert re.fullmatch(r"/src/app typed 2 mine outcall\w{32}\nread me\nhello from example.org\n",
                        shop.outcall("run", "--env", "A=typed", env=env).stdout)
    agent = shop.start("--pids-limit", "50", "--allow", "allowed.test", env=env)
    limits = agent.inspect()["HostConfig"]
    assert (agent.name, limits["Memory"], limits["CpuShares"], limits["PidsLimit"]) == (
        "filed", 64 << 20, 512, 50)
    assert reaches(agent, "example.org") and reaches(agent, "allowed.test")
    assert agent.sh("touch /src/app/.outcall/x").returncode != 0

    shop.trust("agent.yaml", "pakages: [make]\n")
    assert 'agent.yaml:1:1: error: unknown key "pakages"' in shop.fails("run")
    shop.trust("rules/bad.yaml", "version: 1\nrules: [{id: x}]\n")
    assert "rules/bad.yaml:2:" in shop.fails("run", *IMAGE)


def test_the_home_is_kept_for_each_project_and_a_login_enters_only_when_copied(ada, shop):
    no_key = {"env": {"ANTHROPIC_API_KEY": ""}}
    ada.sh("mkdir .claude private; echo host-login >.claude/.credentials.json")
    error = shop.fails("run", "--", "true", **no_key)
    assert "ANTHROPIC_API_KEY" in error and "--auth copy" in error
    assert "building" not in error
    assert shop.agent("echo ran --help", "--auth", "none").stdout == "ran --help\n"
    assert shop.outcall("run", "--", "echo", "--version", **no_key).stdout == "--version\n"
    shop.trust("agent.yaml", "env: {ANTHROPIC_API_KEY: }\n")
    for auth in ("env", "none"):
        assert KEY not in shop.agent("env", "--auth", auth).stdout

    shop.agent(f"test ! -e ~/.claude; echo kept >~/note; ln -s {ada.home}/private ~/.claude")
    assert shop.agent("cat ~/note").stdout == "kept\n"
    assert Project(ada, "other").init().agent("cat ~/note", check=False).returncode == 1
    note, = (ada.home / ".local/state/outcall").rglob("note")
    assert stat.S_IMODE(note.parent.stat().st_mode) == 0o700

    assert "symlink" in shop.fails("run", "--auth", "copy", "--", "true")
    assert os.listdir(ada.home / "private") == []
    shop.agent("rm ~/.claude")
    done = shop.agent("cat ~/.claude/.credentials.json; printf %s $ANTHROPIC_API_KEY",
                      "--auth", "copy")
    assert done.stdout == "host-login\n" and "sign this machine out" in done.stderr
    assert shop.agent("echo in", **no_key).stdout == "in\n"


def test_root_leaves_the_project_to_its_owner(ada):
    project = Project(ada, "shop")
    as_root = {"cwd": project.path, "env": {"ANTHROPIC_API_KEY": KEY}}
    ada.daemon.cli("init", "claude", **as_root)
    assert {path.stat().st_uid for path in project.path.rglob("*")} == {ada.UID}
    assert "outcall trust" in project.fails("run")
    project.write("agent.yaml", f"image: {layout.BUSYBOX_IMAGE}\nentrypoint: []\n")
    ada.daemon.cli("trust", "--yes", **as_root)
    done = ada.daemon.cli("run", "--", "sh", "-c", "touch ~/a && id -u", **as_root)
    assert done.stdout == f"{ada.UID}\n"
    assert list(Path.home().rglob("homes/claude/a"))


def test_a_worktree_starts_with_its_checkouts_approval_and_has_its_own_rules(ada, internet):
    ada.repository("shop")
    main = Project(ada, "shop").init()
    ada.sh("git add .; git commit -qm agent; git worktree add -q ../fix; "
           "git worktree add -q ../other", at="shop")
    fix, other = Project(ada, "fix"), Project(ada, "other")
    agents = [main.start(), fix.start()]
    fix.outcall("allow", "example.org")
    assert [(a.name, reaches(a, "example.org")) for a in agents] == [
        ("shop-1", False), ("fix-1", True)]
    other.write("rules/open.yaml", ALLOW_ALL)
    assert "outcall trust" in other.fails("run")

    # A directory cannot make itself the worktree of a project that lies inside it.
    Project(ada, "outer/inner").trust("rules/open.yaml", ALLOW_ALL)
    ada.sh("own=$PWD/inner/.git/worktrees/outer; mkdir -p $own; echo $PWD/.git >$own/gitdir;"
           "echo gitdir: $own >.git; cp -r inner/.outcall .", at="outer")
    assert "outcall trust" in Project(ada, "outer").fails("run", *IMAGE)


def test_choosing_a_recipe_and_the_commands_that_need_no_daemon(ada):
    ada.daemon.stop()
    project = Project(ada, "shop")

    def outcall(*arguments, **options):
        return ada.run("outcall", *arguments, at="shop", **options)

    def suggested(**env):
        return re.findall(r"outcall run (claude|codex)", outcall(env=env).stdout)

    assert suggested() == ["claude", "codex"] and suggested(OPENAI_API_KEY="k") == ["codex"]
    ada.sh("touch shop/CLAUDE.md")
    assert suggested(OPENAI_API_KEY="k") == ["claude"]
    ada.sh("touch shop/AGENTS.md")
    assert "for both" in project.fails("run") and not (project.path / ".outcall").exists()
    assert "api.openai.com" in outcall("policy", "codex").stdout

    assert re.findall(r"wrote +\.outcall/(\S+)", outcall("init", "codex").stdout) == [
        "agent.yaml", "default-recipe", "recipes/codex/Dockerfile", "rules/codex.yaml"]
    assert suggested() == ["codex"]
    outcall("allow", "pypi", "https://example.org/pub")
    assert "daemon start" in project.fails("run", "--", "--help")
    assert "wrote" not in outcall("init").stdout
    policy = outcall("policy").stdout
    assert all(text in policy for text in ("pypi.org", "only /pub, /pub/**", "huggingface"))
    assert "not trusted" not in policy and "anthropic.com" not in policy
    outcall("init", "--force")
    assert "pypi" not in project.read("rules/codex.yaml")
    project.write("default-recipe", "\ufeffclaude\r\n")
    assert "outcall trust" in outcall().stdout and "recipe claude" in outcall("policy").stdout

    assert re.findall(r"^(c\w+) ", outcall("recipe", "list").stdout, re.M) == ["claude", "codex"]
    assert "node:26-bookworm-slim" in outcall("recipe", "show", "codex").stdout
    assert 'did you mean "claude"' in project.fails("recipe", "show", "cluade")
