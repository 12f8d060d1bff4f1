"""`outcall run`, and the commands that join a container: logs, attach and exec."""

import base64
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab import DEADLINE, eventually, kernel, layout, run
from lab.docker import MACHINE_PROGRAMS
from lab.registry import serve_registry
from lab.terminal import Terminal

RUN = ["run", "--image", layout.BUSYBOX_IMAGE]
OWNER = 4321


@pytest.fixture(autouse=True)
def workspace(monkeypatch):
    """The current directory, which belongs to an ordinary user."""
    with tempfile.TemporaryDirectory() as parent:
        os.chmod(parent, 0o755)
        directory = Path(parent) / "my shop"
        directory.mkdir()
        os.chown(directory, OWNER, OWNER)
        monkeypatch.chdir(directory)
        yield directory


def sh(daemon, script, *flags, **options):
    return daemon.cli(*RUN, *flags, "--", "sh", "-c", script, check=False, **options)


@contextlib.contextmanager
def started(daemon, *arguments):
    """The CLI, once its command has printed a line."""
    with subprocess.Popen(daemon.cli_command(*arguments), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def advice(done):
    """The flags that the summary gives."""
    return done.stderr.partition("run again with:")[2].split("\n")[0].split()


def test_the_allowed_host_is_reached_and_nothing_else(daemon, docker, internet):
    command = [*RUN, "--allow", "example.org", "--", "curl", "-sS"]
    done = daemon.cli(*command, "https://example.org/")
    assert (done.stdout, done.stderr) == (internet["example.org"].greeting, "")

    done = daemon.cli(*command, "https://blocked.test/", check=False)
    assert done.returncode != 0 and advice(done) == ["--allow", "blocked.test"]
    assert internet["blocked.test"].seen == [] and not internet.dns.asked("blocked.test")
    assert docker.names() == []


def test_following_the_advice_works(daemon, internet):
    public, private = internet["allowed.test"].address, internet["private.test"].address
    script = (f"curl -fs http://example.org/; curl -fs --noproxy '*' http://blocked.test/;"
              f"for a in {public} {private}; do echo echoed | nc -w 5 $a 7; done")
    first = sh(daemon, script)
    assert first.stdout == "" and internet["allowed.test"].seen == []
    second = sh(daemon, script, *advice(first))
    assert second.stdout == (internet["example.org"].greeting + internet["blocked.test"].greeting
                             + "echoed\n" * 2), first.stderr
    assert second.stderr == ""


def test_the_advice_names_the_host_behind_a_refused_port(daemon):
    script = "echo echoed | nc -w 5 allowed.test 7"
    first = sh(daemon, script, "--allow", "allowed.test")
    assert advice(first) == ["--allow", "allowed.test:7"]
    assert sh(daemon, script, *advice(first)).stdout == "echoed\n"


def test_no_flag_is_advised_against_a_block_rule(daemon, internet):
    address = internet["allowed.test"].address
    daemon.set_rules([{"id": "never", "action": "block", "hosts": ["blocked.test", address]}])
    done = sh(daemon, f"curl -s https://blocked.test/; nc -w 5 {address} 7", "--only",
              "--allow", "blocked.test")
    assert done.stderr.count("blocked by rule never") == 2 and "--allow" not in done.stderr
    assert internet["blocked.test"].seen == []


def test_each_kind_of_target(daemon, internet):
    internet.host("a.b.site.test", "site.test")
    urls = {"https://a.b.site.test/": 200, "http://site.test/": 403, "http://example.org/pub": 200,
            "http://example.org/pub/a/b": 200, "http://example.org/public": 403,
            "http://allowed.test/": 403, "https://allowed.test/": 200, "http://private.test/": 403}
    done = sh(daemon, "".join(f"curl -so /dev/null -w '%{{http_code}} ' {url};" for url in urls)
              + "echo echoed | nc -w 5 blocked.test 7",
              "--allow", "*.site.test", "--allow", "http://example.org/pub", "--allow",
              "https://allowed.test", "--allow", "blocked.test:7", "--allow", "private.test")
    assert done.stdout.split() == [*map(str, urls.values()), "echoed"]
    assert "--allow-private" in done.stderr and internet["private.test"].seen == []
    done = sh(daemon, "curl -s http://private.test/", "--allow", "private.test", "--allow-private")
    assert done.stdout == internet["private.test"].greeting


def test_a_host_port(daemon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(DEADLINE)
        port = server.getsockname()[1]
        daemon.cli(*RUN, "-d", "--host-port", port, "--", "sh", "-c",
                   f"echo hello | nc host.outcall.internal {port}")
        with server.accept()[0] as connection:
            assert connection.recv(100) == b"hello\n"


def test_input_output_and_status_pass_through(daemon):
    data = os.urandom(5 << 20)
    done = sh(daemon, "cat; echo $A $B ${C-unset} >&2; exit 42", "--env", "A=1", "--env", "B",
              "--env", "C", input=data, text=False, env={"B": "2"})
    assert (done.returncode, done.stderr, done.stdout == data) == (42, b"1 2 unset\n", True)
    assert daemon.cli(*RUN, "--", "absent", check=False).returncode == 127


def test_arguments_and_variables_arrive_as_typed_or_not_at_all(daemon, docker):
    done = daemon.cli(*RUN, "--env", "[F=1,G=2]", "--env", "NO_PROXY=*", "--", "env")
    assert {"[F=1,G=2]", "NO_PROXY=localhost,127.0.0.1"} <= set(done.stdout.splitlines())
    assert "--env NO_PROXY is ignored" in done.stderr

    latin = os.fsdecode(b"caf\xe9")
    os.mkdir(latin)
    for arguments, options, named in [
            ([*RUN, "--", "echo", latin], {}, r"caf\xe9"), ([*RUN], {"cwd": latin}, r"caf\xe9"),
            (["exec", "shop-1", "echo", latin], {}, r"caf\xe9"),
            ([*RUN, "-v", f"./{latin}:/x"], {}, r"caf\xe9"),
            ([*RUN, "--env", "TOKEN"], {"env": {"TOKEN": "s3cret" + latin}}, "TOKEN")]:
        done = daemon.cli(*arguments, check=False, **options)
        assert done.returncode == 1 and "not UTF-8" in done.stderr and named in done.stderr
        assert "s3cret" not in done.stderr
    assert docker.names() == []


@pytest.mark.parametrize("how", ["run", "exec"])
def test_a_failure_to_write_or_read_is_reported(daemon, how):
    command = RUN if how == "run" else ["exec", daemon.create().name]
    cli = " ".join(daemon.cli_command(*command))
    for rest, cause in {"echo lost >/dev/full": "cannot write the output: No space left",
                        "cat <.": "cannot read the input: Is a directory"}.items():
        done = run("sh", "-c", f"{cli} -- {rest}", check=False)
        assert done.returncode == 1 and cause in done.stderr


def test_running_out_of_memory_is_explained(daemon):
    done = sh(daemon, "exec dd if=/dev/zero of=/dev/null bs=200M count=1", "--memory", "16m")
    assert done.returncode == 137 and "out of memory" in done.stderr and "--memory" in done.stderr


def test_it_ends_as_a_member_of_a_pipeline_does(daemon, docker):
    cli = " ".join(daemon.cli_command(*RUN))
    assert run("sh", "-c", f"yes | {cli} -- head -n 1").stdout == "y\n"
    assert run("sh", "-c", f"{cli} -- yes | head -n 1").stdout == "y\n"
    assert docker.names() == []


@pytest.mark.parametrize("how", ["run", "exec"])
def test_signals_pass_through(daemon, how):
    script = "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo up; while :; do sleep 0.05; done"
    command = RUN if how == "run" else ["exec", daemon.create().name]
    with started(daemon, *command, "--", "sh", "-c", script) as process:
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == b"usr1\n"
        process.terminate()
        assert process.wait(DEADLINE) == 9


@pytest.mark.parametrize("how", ["run", "exec"])
def test_an_interrupt_reaches_a_shells_child(daemon, how):
    script = "trap 'exit 9' INT; sh -c 'echo up; exec sleep 600'"
    command = RUN if how == "run" else ["exec", daemon.create().name]
    with started(daemon, *command, "--", "sh", "-c", script) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 9


def has_queued(process, queue):
    """Whether one of its Unix sockets has bytes in the "Recv-Q" or "Send-Q" of `ss`."""
    head, *lines = run("ss", "--unix", "--processes").stdout.splitlines()
    column = head.split().index(queue)
    return any(f"pid={process.pid}," in line and line.split()[column] != "0" for line in lines)


def suspend(process):
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: kernel.status(process.pid)["State"].startswith("T"), "the CLI to stop")


@contextlib.contextmanager
def unanswered(daemon, *arguments):
    """The CLI, once it has called a daemon that hangs until `resume` is called."""
    with contextlib.ExitStack() as hang:
        hang.enter_context(daemon.hung())
        with subprocess.Popen(daemon.cli_command(*arguments), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE) as process:
            try:
                eventually(lambda: has_queued(process, "Send-Q"), "the call")
                yield process, hang.close
            finally:
                process.kill()


def test_an_exec_gets_a_signal_that_comes_before_the_cli_knows_of_it(daemon):
    shop = daemon.create()
    script = "trap 'exit 9' TERM; touch /tmp/up; while :; do sleep 0.05; done"
    with unanswered(daemon, "exec", shop.name, "sh", "-c", script) as (process, resume):
        suspend(process)
        resume()
        eventually(lambda: has_queued(process, "Recv-Q"), "the answer")
        eventually(lambda: shop.sh("ls /tmp").stdout == "up\n", "the command")
        process.terminate()
        process.send_signal(signal.SIGCONT)
        assert process.wait(DEADLINE) == 9


def test_a_signal_ends_an_exec_that_does_not_start(daemon):
    with unanswered(daemon, "exec", daemon.create().name, "true") as (process, _):
        process.terminate()
        assert process.wait(DEADLINE) == -signal.SIGTERM


def test_an_exec_ends_with_its_client(daemon):
    shop = daemon.create()

    def sleeping():
        return shop.sh("ps -o args | grep '^sleep 60[0-9]'").stdout.splitlines()

    for setup in ("", "trap '' HUP;"):
        with started(daemon, "exec", shop.name, "sh", "-c", f"{setup} sleep 600 & echo up; wait"):
            eventually(sleeping, "the command")
        eventually(lambda: not sleeping(), "the command's end")
    with Terminal(daemon.cli_command("exec", shop.name, "sleep", "601")) as terminal:
        terminal.wait_raw()
        terminal.type("\x10\x11")
        terminal.expect("hung up")
    eventually(lambda: not sleeping(), "the end of the command that was left")

    # Neither closing its output nor leaving a server behind is a hang-up.
    done = daemon.cli("exec", shop.name, "sh", "-c", "exec >&- 2>&-; sleep 602 & sleep 0.3; exit 7",
                      check=False)
    assert done.returncode == 7
    eventually(lambda: sleeping() == ["sleep 602"], "the server")


def test_nothing_is_left_when_the_cli_is_interrupted_or_killed(daemon, docker):
    command = [*RUN, "--", "sh", "-c", "echo up; sleep 600"]
    with started(daemon, *RUN, "--", "sh", "-c", "echo up; exec sleep 600") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 130 and docker.names() == []
    with started(daemon, *command):
        assert len(docker.names()) == 1
    eventually(lambda: docker.names() == [], "the killed run's container to go")

    # Killed as early as can be: before the daemon has answered.
    since = run("date", "+%s").stdout.strip()
    body = json.dumps({"image": layout.BUSYBOX_IMAGE, "name": "early", "start": False})
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.socket))
        client.sendall(f"POST /api/v1/container/session HTTP/1.1\r\nHost: x\r\n"
                       f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
    eventually(lambda: "destroy" in docker("events", "--since", since, "--until", "0s", "--filter",
                                           "container=early").stdout, "its removal")


def test_a_run_outlives_the_daemon(daemon, docker):
    with started(daemon, *RUN, "--name", "long", "--", "sh", "-c", "echo up; sleep 600") as process:
        with started(daemon, "logs", "-f", "long") as follower:
            daemon.restart()
            assert process.wait(DEADLINE) == follower.wait(DEADLINE) == 1
    assert daemon.cli("exec", "long", "echo", "still here").stdout == "still here\n"


def test_output_that_a_restart_cut_short_is_not_taken_for_the_whole(daemon, docker):
    script = "echo one; until [ -e go ]; do sleep 0.05; done; echo two"
    with started(daemon, *RUN, "--name", "cut", "--", "sh", "-c", script) as process, \
            started(daemon, "logs", "-f", "cut") as follower:
        for reader in (process, follower):
            suspend(reader)
        daemon.restart()
        Path("go").touch()
        docker("wait", "cut")
        for reader in (follower, process):
            reader.send_signal(signal.SIGCONT)
            assert reader.stdout.read() == b"" and reader.wait(DEADLINE) == 1


def test_detached_and_kept_containers_hold_their_output(daemon, docker):
    assert sh(daemon, "echo out; echo err >&2; exit 3", "--keep", "--name", "kept").returncode == 3
    done = daemon.cli("logs", "kept")
    assert (done.stdout, done.stderr) == ("out\n", "err\n")
    assert "exited (3)" in daemon.cli("ps").stdout
    assert "not running" in daemon.cli("attach", "kept", check=False).stderr

    name = sh(daemon, "echo one; until [ -e go ]; do sleep 0.05; done; echo two", "-d").stdout
    with started(daemon, "logs", "-f", name.strip()) as process:
        Path("go").touch()
        assert process.stdout.read() == b"two\n" and process.wait(DEADLINE) == 0
    assert len(docker.names()) == 2


def test_exec_passes_through(daemon):
    daemon.create("shop-1")
    done = daemon.cli("exec", "shop-1", "sh", "-c", "cat; echo $0 >&2; exit 5", "--help",
                      input="typed", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (5, "typed", "--help\n")
    assert daemon.cli("exec", "shop-1", input="echo $((6 * 7))").stdout == "42\n"
    for program, status in {"absent": 127, "/bin/absent": 127, "/etc/passwd": 126}.items():
        done = daemon.cli("exec", "shop-1", program, check=False)
        assert (done.returncode, done.stdout, program in done.stderr) == (status, "", True)


@pytest.mark.parametrize("how", ["run", "exec"])
def test_a_terminal_and_its_size_pass_through(daemon, docker, how):
    command = [*RUN, "--", "sh"] if how == "run" else ["exec", daemon.create().name]
    with Terminal(daemon.cli_command(*command), size=(30, 100)) as terminal:
        terminal.wait_raw()
        for rows, columns in ((30, 100), (41, 132)):
            terminal.resize(rows, columns)
            terminal.type(f"until stty size | grep {columns}; do sleep 0.05; done\n")
            terminal.expect(f"{rows} {columns}")
        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 600'\n")
        terminal.expect("42")
        terminal.type("\x03")
        terminal.expect("$ ")
        terminal.type("exit\n")
        assert terminal.wait() == 130
        assert terminal.modes() == terminal.first_modes
    assert len(docker.names()) == (how == "exec")


def test_stderr_can_be_redirected_at_a_terminal(daemon):
    cli = " ".join(daemon.cli_command(*RUN))
    with Terminal(["sh", "-c", f"{cli} -- sh -c 'echo err >&2; echo out' 2>log"]) as terminal:
        assert terminal.expect("out") == "" and terminal.wait() == 0
    assert Path("log").read_text() == "err\n"


def test_detach_and_attach(daemon, docker):
    with Terminal(daemon.cli_command(*RUN, "--name", "shop-1", "--", "sh")) as terminal:
        terminal.wait_raw()
        terminal.type("n=$((6 * 7)); printf '\\033]0;%s\\n' $n\n")
        terminal.expect("\x1b]0;42")
        terminal.type("\x10\x11")
        terminal.expect("outcall attach shop-1")
        assert terminal.wait() == 0 and terminal.modes() == terminal.first_modes
    with Terminal(daemon.cli_command("logs", "shop-1")) as terminal:
        assert "\x1b" not in terminal.expect("\\x1b]0;42")
    with Terminal(daemon.cli_command("attach", "shop-1")) as terminal:
        terminal.wait_raw()
        terminal.type("exit $n\n")
        assert terminal.wait() == 42
    assert docker.names() == ["shop-1"]


def test_a_signal_that_finds_no_process_group_prints_nothing(daemon):
    """As one does that comes before the command has made its group."""
    script = ("import os, signal, time; os.setpgid(0, 1); os.kill(1, signal.SIGWINCH);"
              "time.sleep(0.2)")
    done = daemon.cli("run", "--image", layout.PYTHON_IMAGE, "--", "python3", "-c", script)
    assert done.stdout + done.stderr == ""


def test_a_full_screen_program_is_left_cleanly_and_draws_again(daemon):
    script = (r"trap 'echo drawn at $(stty size)' WINCH; printf '\033[?1049h\033[>1uup\n';"
              "while :; do sleep 0.02; done")
    with Terminal(daemon.cli_command(*RUN, "--name", "shop-1", "--", "sh", "-c", script)) as first:
        first.wait_raw()
        first.expect("up")
        first.type("\x1b[112;5u\x1b[113;5u")
        assert first.expect("outcall: detached").endswith("\x1b[<u\x1b[?1049l\r\n")
        assert first.wait() == 0
    with Terminal(daemon.cli_command("attach", "shop-1")) as second:
        second.expect("drawn at 24 80")
        second.type("\x03")
        assert second.wait() == 130 and second.modes() == second.first_modes


def test_attach_closes_with_what_was_blocked(daemon):
    with Terminal(daemon.cli_command(*RUN, "-d", "--name", "shop-1", "--", "sh")) as terminal:
        assert terminal.wait() == 0
    with Terminal(daemon.cli_command("attach", "shop-1")) as terminal:
        terminal.wait_raw()
        terminal.type("curl -s https://blocked.test/; exit 3\n")
        terminal.expect("--allow blocked.test")
        assert terminal.wait() == 3


def test_colour_is_only_for_a_terminal_that_wants_it(daemon):
    name = daemon.create()
    name.curl("https://blocked.test/")
    log = ["log", "--blocked", "--container", name.id]
    eventually(lambda: daemon.cli(*log).stdout, "the record")
    for arguments, last in ((log, "default policy"), (["inspect", "absent"], "absent")):
        done = daemon.cli(*arguments, check=False, env={"TERM": "xterm"})
        assert last in done.stdout + done.stderr and "\x1b" not in done.stdout + done.stderr
        for more, coloured in (({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False),
                               ({"TERM": "dumb"}, False)):
            with Terminal(daemon.cli_command(*arguments), env={"TERM": "xterm"} | more) as terminal:
                assert ("\x1b[31m" in terminal.expect(last)) == coloured, more
    command = daemon.cli_command(*RUN, "--", "sh", "-c", "echo $TERM $NO_COLOR.")
    with Terminal(command, env={"TERM": "tmux-256color", "NO_COLOR": "yes"}) as terminal:
        assert terminal.expect(".") == "xterm-256color 1"


def git(*arguments):
    return run("git", "-c", "safe.directory=*", "-c", "user.name=a", "-c", "user.email=a@b", "-c",
               "protocol.file.allow=always", *arguments).stdout


def repository(path):
    git("init", "-q", path)
    git("-C", path, "commit", "--allow-empty", "-m.")
    return path


def test_the_workspace_is_writable_but_for_what_git_and_outcall_obey(daemon, workspace):
    git("init", "-q", ".")
    shutil.rmtree(".git/hooks", ignore_errors=True)
    os.mkdir(".outcall")
    run("chown", "-R", f"{OWNER}:{OWNER}", ".")
    config = workspace.parent / "gitconfig"
    config.write_text("[user]\nname = Ada L\nemail = ada@example.org\n")
    attempts = ["touch file", "touch .git/index", "touch .git/hooks/pre-commit", "mv .git .old",
                "echo >> .git/config", "mv .git/hooks .git/old", "touch .outcall/x",
                "rmdir .outcall"]
    done = sh(daemon, "pwd; id -u; echo $GIT_AUTHOR_NAME $GIT_COMMITTER_EMAIL;" + "".join(
        f"({attempt}) 2>/dev/null && echo '{attempt}';" for attempt in attempts),
        env={"GIT_CONFIG_GLOBAL": str(config)})
    assert done.stdout.splitlines() == [
        "/workspace", str(OWNER), "Ada L ada@example.org", *attempts[:2]]
    assert os.stat("file").st_uid == os.stat(".git/hooks").st_uid == OWNER


def test_a_worktree_brings_its_repository(daemon, workspace):
    main = repository(workspace.parent / "main")
    git("-C", main, "worktree", "add", "--detach", workspace)
    run("chown", "-R", f"{OWNER}:{OWNER}", workspace.parent)
    done = sh(daemon, "cd \"$(cut -c9- .git)\"; for f in index ../../objects/x ../../hooks/x "
                      "../../config commondir /workspace/.git; do touch $f && echo $f; done")
    assert done.stdout.split() == ["index", "../../objects/x"]


def test_git_commits_but_harms_no_worktree_or_submodule(daemon, workspace):
    repository(workspace)
    git("submodule", "add", repository(workspace.parent / "lib"), "libs/one")
    git("worktree", "add", "--detach", workspace.parent / "other")
    run("chown", "-R", f"{OWNER}:{OWNER}", workspace.parent)
    module = ".git/modules/libs/one"
    allowed = [f"git -C {at} -c user.name=a -c user.email=a@b commit --allow-empty -qam."
               for at in ("libs/one", ".")]
    attempts = [*allowed, f"touch {module}/hooks/post-checkout", f"echo >> {module}/config",
                "mv .git/modules/libs .git/modules/old", "mkdir .git/modules/two",
                "touch .git/hooks/pre-commit"]
    each = "".join(f"({attempt}) && echo '{attempt}';" for attempt in attempts)
    script = f"for top in /workspace /src; do cd $top; git worktree prune; {each} done"
    done = sh(daemon, script, "-v", ".:/src", *(f"--volume={v}" for v in MACHINE_PROGRAMS))
    assert done.stdout.splitlines() == allowed * 2, done.stderr
    assert "/other " in git("worktree", "list")


def test_a_volume_does_not_follow_a_symlink_out_of_the_workspace(daemon, docker, workspace):
    (workspace.parent / "keys").mkdir()
    os.symlink("../keys", "data")
    done = sh(daemon, "echo ran", "-v", "./data:/data")
    assert (done.returncode, done.stdout) == (1, "") and f"{workspace.parent}/keys" in done.stderr


def test_another_users_home_is_not_mounted_either(daemon, workspace):
    (workspace / "people/ada").mkdir(parents=True)
    accounts = Path("/etc/passwd")
    before = accounts.read_text()
    accounts.write_text(f"{before}ada:x:5432:5432::{workspace}/people/ada:/bin/sh\n")
    try:
        for flags in ([], ["--no-workspace", "-v", "./people:/p:ro"]):
            done = sh(daemon, "true", *flags)
            assert done.returncode == 1 and "home directory" in done.stderr
        assert sh(daemon, "true", *flags, "--force-workspace").returncode == 0
    finally:
        accounts.write_text(before)


def test_a_workspace_that_cannot_be_written_is_explained(daemon, workspace):
    os.chown(workspace, 0, 0)
    assert sh(daemon, "ls").stderr == ""
    assert "/workspace is not writable: the container runs as 65532" in sh(daemon, "touch x").stderr


def test_some_directories_are_not_mounted(daemon, docker, workspace):
    home = {"HOME": str(workspace)}
    for options in ({"env": home}, {"cwd": "/"}, {"cwd": daemon.rules_dir}):
        done = sh(daemon, "true", **options)
        assert done.returncode == 1 and "--no-workspace" in done.stderr
    assert sh(daemon, "true", "--force-workspace", cwd="/").returncode == 1
    assert "XDG_STATE_HOME" in sh(daemon, "true", "--force-workspace", env=home).stderr
    home["XDG_STATE_HOME"] = str(workspace.parent / "user-state")
    assert sh(daemon, "pwd", "--force-workspace", env=home).stdout == "/workspace\n"
    os.mkdir("data")
    done = sh(daemon, "id -u; ls -d /workspace /data", "--no-workspace", "-v", "./data:/data:ro")
    assert done.stdout.split() == ["65532", "/data"]


def test_limits_and_network(daemon, docker):
    daemon.cli("network", "create", "--name", "lab")
    name = daemon.cli(*RUN, "-d", "--network", "lab", "--memory", "64m", "--cpu-shares", "512",
                      "--pids-limit", "50").stdout.strip()
    config = json.loads(docker("inspect", name).stdout)[0]["HostConfig"]
    assert [config[key] for key in ("NetworkMode", "Memory", "CpuShares", "PidsLimit")] == [
        "outcall-lab", 64 << 20, 512, 50]


def test_the_caller_needs_no_access_to_docker(stopped_daemon, workspace, internet):
    daemon = stopped_daemon.start("--operator-group", "users")
    program = shutil.copy(layout.BIN / "outcall", workspace.parent)
    command = [program, "--socket", daemon.socket, *RUN, "--allow", "example.org", "--", "sh", "-c",
               "id -u; curl -s https://example.org/"]
    user = {"user": OWNER, "group": OWNER}
    assert "permission denied" in run(*command, **user, extra_groups=[], check=False).stderr
    assert run("docker", "ps", **user, extra_groups=["users"], check=False).returncode != 0
    done = run(*command, **user, extra_groups=["users"])
    assert done.stdout == f"{OWNER}\n{internet['example.org'].greeting}"


@pytest.mark.parametrize("kept_in", ["file", "helper"])
def test_a_missing_image_is_pulled_with_the_callers_credentials(daemon, docker, internet, tmp_path,
                                                                kept_in):
    serve_registry(internet.host("registry.test"), login="ada:s3cret")
    command = ["run", "--image", "registry.test/tool"]
    env = {"DOCKER_CONFIG": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = daemon.cli(*command, env=env, check=False)
    assert done.returncode == 1 and "cannot pull registry.test/tool" in done.stderr

    helper = tmp_path / "docker-credential-lab"
    helper.write_text('#!/bin/sh\n[ "$(cat)" = registry.test ] &&'
                      ' echo \'{"Username":"ada","Secret":"s3cret"}\'\n')
    helper.chmod(0o755)
    login = {"auth": base64.b64encode(b"ada:s3cret").decode()}
    (tmp_path / "config.json").write_text(json.dumps(
        {"auths": {"registry.test": login}} if kept_in == "file" else {"credsStore": "lab"}))
    done = daemon.cli(*command, env=env)
    docker("rmi", "registry.test/tool")
    assert done.stdout == "pulled\n" and "1 of 1 layers" in done.stderr


def test_a_pull_redraws_one_line_on_a_terminal(daemon, docker, internet):
    serve_registry(internet.host("registry.test"))
    command = daemon.cli_command("run", "--image", "registry.test/tool")
    with Terminal(command, env={"TERM": "xterm"}) as terminal:
        terminal.expect("pulling registry.test/tool\r\n")
        progress = terminal.expect("pulled")
        assert terminal.wait() == 0
    docker("rmi", "registry.test/tool")
    assert "\r  1 of 1 layers" in progress and progress.endswith("\r\x1b[K")
    assert "\n" not in progress
