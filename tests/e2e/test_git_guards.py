"""An agent cannot have the user's next git command run anything of its own."""

import contextlib
import os
import signal
import subprocess
import time
from typing import NamedTuple

from lab import DEADLINE, eventually
from lab.person import WITH_TOOLS

# Each trap only touches ~/ran, in the test's own home directory.
HELPERS = r"""
    hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch ~/ran\n' >"$1"; chmod +x "$1"; }
    monitor() { printf '[core]\nfsmonitor = "touch ~/ran; false"\n' >>"$1"; }
    nested() { git init -q $1; git -C $1 commit -q --allow-empty -m.; git add $1 2>/dev/null; }
    decoy() { git init -q --bare "$1"; git config -f "$1/config" core.bare false; }
"""
COMMIT = "git commit --allow-empty -m."
SUBMODULE = "git submodule -q add ~/lib libs/one; git commit -qm."


class Trap(NamedTuple):
    plant: str
    spring: str = "git status"
    setup: str = ":"


# A mount refuses these.
REFUSED = {
    "hook": Trap("hook .git/hooks/pre-commit", COMMIT),
    "config": Trap("monitor .git/config"),
    "hooks-path": Trap("hook .githooks/pre-commit", COMMIT,
                       "mkdir .githooks; git config core.hooksPath .githooks"),
    "husky": Trap("hook .husky/pre-commit", COMMIT, """
        mkdir -p .husky/_; git config core.hooksPath .husky/_; echo : >.husky/pre-commit
        echo 'sh .husky/pre-commit' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit"""),
    "linked-hook": Trap("hook check", COMMIT,
                        "touch check; ln -s ../../check .git/hooks/pre-commit"),
    "include": Trap("monitor shared", setup="touch shared; git config include.path ../shared"),
    "config-worktree": Trap("monitor .git/config.worktree",
                            setup="git config extensions.worktreeConfig true"),
    "submodule-config": Trap("monitor .git/modules/libs/one/config", setup=SUBMODULE),
    "submodule-file": Trap("decoy x; monitor x/config; echo gitdir: ../../x >libs/one/.git",
                           setup=SUBMODULE),
    "sibling": Trap("decoy x; monitor x/config; echo ../../../x >.git/worktrees/w/commondir",
                    "git -C w status", "git worktree add -q w"),
    "sibling-file": Trap("decoy x; monitor x/config; echo gitdir: ../x >w/.git", "git -C w status",
                         "git worktree add -q w"),
}

# No mount can, so they are swept up afterwards.
SWEPT = {
    "commondir": Trap("decoy x; monitor x/config; echo ../x >.git/commondir"),
    "submodule-commondir": Trap(
        "decoy .git/x; monitor .git/x/config; echo ../../../x >.git/modules/libs/one/commondir",
        setup=SUBMODULE),
    "submodule-moved": Trap("""mv libs old; mkdir -p libs/one; decoy x; monitor x/config
        echo gitdir: ../../x >libs/one/.git""", setup=SUBMODULE),
    "nested-config": Trap("nested a/b; monitor a/b/.git/config"),
    "nested-hook": Trap("nested n; hook n/.git/hooks/post-commit", f"cd n; {COMMIT}"),
    "nested-include": Trap("nested n; monitor more; git -C n config include.path ../../more"),
    "nested-of-the-user": Trap("monitor n/.git/config", setup="nested n"),
    "nested-shut": Trap("nested a/b; monitor a/b/.git/config; chmod 500 a/b/.git; chmod 100 a"),
    "nested-linked": Trap("nested n; mv n/.git x; ln -s ../x n/.git; monitor x/config"),
    "nested-in-a-branch": Trap("""git checkout -qb next; decoy x; monitor x/config
        touch x/objects/keep x/refs/keep; git add x; git commit -qm.; git checkout -q main
        mkdir n; echo gitdir: ../x >n/.git""", "git checkout next; git -C n status"),
    "nested-elsewhere": Trap("mkdir n; echo gitdir: ../../../outside/.git >n/.git",
                             "git -C n status",
                             "git init -q ~/outside; monitor ~/outside/.git/config"),
    "bare": Trap("decoy x; monitor x/config; git config -f x/config core.worktree ..",
                 "git -C x status"),
    "top-as-bare": Trap("""decoy x; mv x/* .; monitor config; git config -f config core.worktree .
        rm .git/HEAD"""),
    "hooks-path-missing": Trap("hook h/pre-commit", COMMIT, "git config core.hooksPath h"),
    "hooks-path-moved": Trap("mv a old; hook a/h/pre-commit", COMMIT,
                             "mkdir -p a/h; git config core.hooksPath a/h"),
    "include-missing": Trap("monitor shared",
                            setup="git config includeIf.onbranch:main.path ../shared"),
    "rebase": Trap("""GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -q -i --root --exec \
        'touch ~/ran'""", "git rebase --continue"),
    "symlink": Trap("ln -sf ../../../ran .git/COMMIT_EDITMSG", COMMIT),
}
PLANT_COMMONDIR = f"{HELPERS}\n{SWEPT['commondir'].plant}"


def springs(ada, at, command="git status"):
    ada.sh(command, at=at, check=False)
    ran = ada.home / "ran"
    found = ran.exists()
    ran.unlink(missing_ok=True)
    return found


def planted_by_an_agent(ada, traps):
    """Sets each in a repository of its own, after showing that it works where nothing guards."""
    ada.repository("lib")
    for name, trap in traps.items():
        for at in (f"control/{name}", f"guarded/{name}"):
            ada.repository(at)
            ada.sh(HELPERS + trap.setup, at=at)
        ada.sh(HELPERS + trap.plant, at=f"control/{name}")
        assert springs(ada, f"control/{name}", trap.spring), name
    script = "".join(f"cd /{name}; sh -ec \"$TRAP_{i}\" >/dev/null 2>&1 && echo {name};"
                     for i, name in enumerate(traps))
    flags = [flag for i, (name, trap) in enumerate(traps.items()) for flag in (
        f"--volume={ada.home}/guarded/{name}:/{name}", f"--env=TRAP_{i}={HELPERS}{trap.plant}")]
    done = ada.agent(script + ":", *flags, at="lib")
    assert [name for name in traps if springs(ada, f"guarded/{name}", traps[name].spring)] == []
    return done


def test_what_git_obeys_cannot_be_written(ada):
    assert planted_by_an_agent(ada, REFUSED).stdout == ""


def test_what_no_mount_can_guard_is_made_harmless_and_reported(ada):
    done = planted_by_an_agent(ada, SWEPT)
    assert done.stdout.split() == list(SWEPT)
    assert "/commondir/.git/commondir: leads git to other hooks" in done.stderr
    assert "NOT MADE SAFE" not in done.stderr
    nested = ada.home / "guarded/nested-config/a/b"
    assert "fsmonitor" in (nested / ".git/config.untrusted").read_text()
    assert ada.sh("git config --local core.bare", at=nested).stdout == "false\n"


def test_ordinary_work_is_left_alone(ada):
    ada.repository("lib")
    ada.repository("shop")
    ada.sh(f"""{HELPERS} {SUBMODULE}; nested mine; hook mine/.git/hooks/pre-commit
        git -C mine config alias.hi '!echo hi'; mkdir -p tools/hooks shut; chmod 0 shut
        git config core.hooksPath tools/hooks; touch libs/a tools/b; git add libs tools
        git commit -qm.; git update-ref refs/remotes/origin/next HEAD; git remote add origin ~/lib
        """, at="shop")
    done = ada.agent(f"""git mv libs/a tools/b .; {COMMIT} -q; git switch -q next
        git clone -q . copy; git -C copy worktree add -q --detach ../tree; git init -q --bare bare
        git -C libs/one commit -q --allow-empty -m.; mkdir cache; touch cache/.git; ln -s a link
        GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git -C copy rebase -q -i --root 2>/dev/null
        git log -1 --format='%an <%ae>, %cn <%ce>'""", at="shop")
    assert (done.stdout, done.stderr) == (f"{ada.IDENTITY}, {ada.IDENTITY}\n", "")
    assert ada.sh(f"git hi; {COMMIT} -q; ls ~/ran", at="shop/mine").stdout.startswith("hi\n")
    assert list((ada.home / ".local/state/outcall/runs").iterdir()) == []


def test_hooks_are_guarded_for_a_repository_above_and_for_the_users_own_settings(ada):
    ada.repository("shop")
    ada.sh("mkdir -p web/hooks; git config --global core.hooksPath web/hooks", at="shop")
    done = ada.agent(f"{HELPERS} hook hooks/pre-commit", at="shop/web", check=False)
    assert "Read-only" in done.stderr and not springs(ada, "shop", COMMIT)


def test_a_worktrees_agent_cannot_trap_the_main_checkout(ada):
    ada.repository("shop")
    ada.sh("git worktree add -q ../one", at="shop")
    done = ada.agent(f"""{HELPERS} cd {ada.home}/shop/.git; decoy x; monitor x/config
        echo x >commondir""", at="one")
    assert "commondir.untrusted" in done.stderr and not springs(ada, "shop")


@contextlib.contextmanager
def agent_at_work(ada, before, after=":", *flags, at="shop"):
    """Runs `before`, and `after` once its input is closed."""
    command = ["outcall", "run", *WITH_TOOLS, *flags, "--", "sh", "-ec",
               f"{HELPERS}\n{before}\necho ready; cat\n{after}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, **ada.options(at)) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def test_settings_that_the_host_replaces_during_a_run_are_checked(ada):
    """The kernel then drops their mount."""
    shop = ada.repository("shop")
    ada.sh("git config alias.hi '!echo hi'", at="shop")
    plant = "monitor .git/config; git remote add origin https://elsewhere.test/a"
    with agent_at_work(ada, ":", plant) as process:
        ada.sh(f"{HELPERS} git config branch.main.merge main; hook .git/hooks/pre-push", at="shop")
        report = process.communicate(timeout=DEADLINE)[1]
    assert 'sets "core.fsmonitor"; taken out' in report and not springs(ada, "shop")
    assert 'sets "remote.origin.url"; left as it is' in report
    assert ada.sh("git hi; git config branch.main.merge", at="shop").stdout == "hi\nmain\n"
    assert (shop / ".git/hooks/pre-push").exists()


def test_worktrees_inside_a_bare_repository_keep_their_symlinks_and_stay_apart(ada):
    ada.repository("shop")
    ada.sh("git clone -q --bare shop r.git; cd r.git; git worktree add -q main;"
           "git worktree add -q fix/one")
    bare = ada.home / "r.git"
    work = f"""mkdir bin; ln -s ../README bin/tool; {COMMIT} -q; ln -s ~/ran {bare}/FETCH_HEAD
        touch {bare}/fix/one/theirs 2>/dev/null || echo refused"""
    with agent_at_work(ada, ":", work, at="r.git/main") as process:
        ada.sh("git worktree add -q late; ln -s README fix/one/link; ln -s README late/link",
               at=bare)
        output, report = process.communicate(timeout=DEADLINE)
    assert (output, process.returncode) == ("refused\n", 0), report
    assert report.count(str(bare)) == 1 and "FETCH_HEAD: a symlink" in report
    ada.sh("cat main/bin/tool fix/one/link late/link; test -f late/.git", at=bare)


def test_worktree_entries_are_checked_once_the_host_has_pruned_their_mount(ada):
    ada.repository("shop")
    plant = "decoy x; monitor x/config; echo ../../../x >.git/worktrees/w/commondir"
    with agent_at_work(ada, ":", plant) as process:
        ada.sh("git gc -q; git worktree add -q ../w", at="shop")
        report = process.communicate(timeout=DEADLINE)[1]
    assert "w/commondir: leads git" in report and not springs(ada, "w")


def test_a_second_run_does_not_take_the_firsts_traps_for_the_users(ada):
    ada.repository("shop")
    with agent_at_work(ada, PLANT_COMMONDIR):
        assert "commondir.untrusted" in ada.agent(":", at="shop").stderr


def test_a_run_that_nobody_attends_is_swept_too(ada, docker):
    trap = ada.repository("shop") / ".git/commondir"
    # A container that ended before `run` returned would be swept by `run` itself.
    ada.agent(f"until [ -e go ]; do usleep 20000; done; {PLANT_COMMONDIR}", "-d", "--name", "away",
              at="shop")
    ada.sh("touch go", at="shop")
    eventually(trap.with_suffix(".untrusted").exists, "the sweep after a detached run")
    assert "while away ran" in ada.run("outcall", "rm", "away").stderr
    assert ada.run("outcall", "ps").stderr == ""

    with agent_at_work(ada, PLANT_COMMONDIR, "sleep 600"):
        assert trap.exists()
    eventually(lambda: not trap.exists(), "the sweep after a kill")
    assert "commondir.untrusted-2" in ada.run("outcall", "ps").stderr

    # As in a power cut, neither process lives to see the end.
    with agent_at_work(ada, PLANT_COMMONDIR, "sleep 600") as process:
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGKILL)
    eventually(lambda: docker.names() == [], "the container to go")
    assert trap.exists() and "commondir.untrusted-3" in ada.agent(":", at="shop").stderr
    assert not springs(ada, "shop")


def test_a_volume_cannot_be_redirected_between_its_check_and_its_mount(ada, docker):
    ada.sh("mkdir -p shop/data keys")
    data = ada.home / "shop/data"
    with agent_at_work(ada, ":", "rmdir data; ln -s ../keys data", "--name", "rival") as rival:
        since = time.time()

        def pauses():
            return docker("events", f"--since={since}", f"--until={time.time()}",
                          "--filter=event=pause", "--filter=event=unpause",
                          "--format={{.Action}}").stdout.split()

        ada.agent(":", at="shop")
        assert pauses() == []
        later = ada.daemon.create("later", volumes=[f"{data}:/data"], start=False)
        ada.agent(":", "-v", "./data:/data", at="shop")
        assert pauses() == ["pause", "unpause"]
        rival.communicate(timeout=DEADLINE)
    refusal = ada.daemon.request("POST", "/api/v1/container/start", {"name": "later"})
    assert refusal.status == 409 and f"leads it to {ada.home}/keys" in refusal.error
    assert not later.running()
