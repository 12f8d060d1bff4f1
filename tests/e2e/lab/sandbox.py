"""The outside of scripts/lab: makes the namespaces, waits for them to empty, and tidies up."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile

from . import cgroups, images, layout
from .util import syscall

_CLONE_NEWPID = 0x20000000
_PATH = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"
_CALLERS_PATH = os.environ.get("PATH")
_PROGRAMS = "busybox containerd curl docker dockerd ip iptables nft openssl tini unshare".split()
# Settings that would point a program in the lab at the machine's proxies, engine, trust or keys.
_OUTER_SETTINGS = re.compile(
    r"proxy|cert|ssl|ca_bundle|^(docker|pip|npm|node|xdg|anthropic|claude|codex|openai)_"
    r"|^(outcall|notify)_socket$", re.I)


@contextlib.contextmanager
def _callers_tools():
    """A folder with the caller's CMake and Node.js, since the distribution's are too old."""
    with tempfile.TemporaryDirectory(prefix="outcall-tools.", dir="/tmp") as folder:
        for name in ("cmake", "cpack", "node", "npm"):
            if program := shutil.which(name, path=_CALLERS_PATH):
                os.symlink(program, f"{folder}/{name}")
        yield folder


def _environment(tools):
    kept = {key: value for key, value in os.environ.items() if not _OUTER_SETTINGS.search(key)}
    return kept | {
        "DOCKER_HOST": f"unix://{layout.DOCKER_SOCKET}",
        "HOME": str(layout.RUN / "home"),
        "OUTCALL_BIN": str(layout.BIN),
        "OUTCALL_LAB": "1",
        "PATH": f"{layout.BIN}:{tools}:{_PATH}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "TMPDIR": str(layout.TMP),
    }


@contextlib.contextmanager
def _terminal_returned():
    """tini hands the terminal to the command; whoever runs next needs it back for Ctrl-C."""
    try:
        owner = os.tcgetpgrp(0)
    except OSError:
        owner = None
    yield
    if owner == os.getpgrp():
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(0, owner)


def _run_inside(command, groups, environment):
    # The next child is PID 1 of a new namespace, and when it ends the kernel kills all the rest.
    syscall("unshare", _CLONE_NEWPID)
    init = subprocess.Popen(
        ["unshare", "--net", "--mount", "--cgroup", "--ipc", "--uts", "--mount-proc",
         "tini", "-p", "SIGKILL", "--", sys.executable, "-m", "lab.boot", *command],
        env=environment, preexec_fn=lambda: cgroups.join(groups))
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: init.send_signal(received))
    status = init.wait()
    return status if status >= 0 else 128 - status


def main(command):
    if not command or command[0] in ("-h", "--help"):
        print("usage: scripts/lab COMMAND...", file=sys.stderr)
        return 2
    if os.geteuid() != 0:
        return "lab: run this as root; it makes namespaces and starts a Docker engine"
    os.environ["PATH"] = _PATH
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        return f"lab: cannot find {', '.join(missing)}; `sudo scripts/test` installs all it needs"
    os.umask(0o022)
    images.build()
    with cgroups.created() as groups, _callers_tools() as tools, _terminal_returned():
        return _run_inside(command, groups, _environment(tools))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
