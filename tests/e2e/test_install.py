"""The package and `cmake --install`, on a machine of their own under systemd (docs/install.md)."""

import re
import shutil
from pathlib import Path

import pytest

from lab import engine, eventually, layout, run
from lab.machine import Machine
from lab.overlay import overlaid

USER = "lab-ada"
RUN = f"outcall run --image {layout.BUSYBOX_IMAGE}"
RULES = 'version: "1"\nrules: [{id: site, hosts: [allowed.test], action: allow}]\n'
DOCKERFILE = f"FROM {layout.BUSYBOX_IMAGE}\nCOPY claude /usr/local/bin/"
AGENT = """#!/bin/sh -e
    test "$ANTHROPIC_API_KEY" != hunter2
    curl -sS -H "X-Api-Key: $ANTHROPIC_API_KEY" https://api.anthropic.com/
    curl -sS https://allowed.test/ >answer
    ! curl -sS https://blocked.test/"""


def from_the_build(*command):
    """CMake writes its manifests into the build. As root's, they would stop its owner's `cpack`."""
    def manifests():
        return {path: path.stat().st_mtime_ns for path in layout.BUILD.glob("install_manifest*")}

    before = manifests()
    with overlaid(layout.BUILD):
        run(*command, timeout=280)
    assert manifests() == before


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    from_the_build("cpack", "--config", layout.BUILD / "CPackConfig.cmake", "-B", directory)
    [made] = directory.glob("outcall_*.deb")
    return made


@pytest.fixture
def machine(stopped_daemon, tmp_path):
    with engine.stopped(), Machine(tmp_path / "machine") as booted:
        booted.boot()
        booted.load_image()
        booted.sh(f"useradd --create-home --user-group {USER} && chmod 700 /home/{USER}")
        yield booted
        print(booted.sh("journalctl --unit outcall --lines 60", check=False).stdout)


def install(machine, package, command="dpkg --no-triggers --install"):
    shutil.copy(package, machine.root / "tmp/outcall.deb")
    return machine.sh(f"{command} /tmp/outcall.deb").stdout


def join_group(machine):
    machine.sh(f"usermod -aG outcall {USER}")
    machine.sh("outcall daemon start", USER)  # It only waits.


def does_the_main_job(machine, internet):
    """The README's commands, with a stand-in for the agent in the recipe's image."""
    provider = internet.host("api.anthropic.com")
    done = machine.sh(f"""
        mkdir shop && cd shop && git init -q
        export ANTHROPIC_API_KEY=hunter2
        outcall init claude >&2
        echo '{DOCKERFILE}' >.outcall/recipes/claude/Dockerfile
        echo '{AGENT}' >.outcall/recipes/claude/claude
        chmod +x .outcall/recipes/claude/claude
        outcall trust --yes >&2
        outcall allow allowed.test >&2
        outcall doctor >&2
        outcall run claude
        cat answer; stat -c %U answer""", USER)
    assert done.stdout == f"{provider.greeting}{internet['allowed.test'].greeting}{USER}\n"
    assert provider.requests[0].headers["X-Api-Key"] == "hunter2"
    assert "outcall allow blocked.test" in done.stderr and internet["blocked.test"].seen == []
    assert "WARN" not in done.stderr
    assert "--fail-on-block" in machine.sh("man outcall run", USER).stdout
    assert machine.sh("systemd-analyze verify outcall.service 2>&1").stdout == ""


def test_making_a_machine_follows_no_symlink_out_of_it(stopped_daemon, tmp_path):
    kept, link = tmp_path / "elsewhere/kept", Path("/etc/dpkg/dpkg.cfg.d")
    kept.parent.mkdir()
    kept.touch()
    run("mv", link, tmp_path / "saved")
    try:
        link.symlink_to(kept.parent)
        with Machine(tmp_path / "machine") as made:
            assert list((made.root / "usr/local").iterdir()) == []
    finally:
        link.unlink()
        run("mv", tmp_path / "saved", link)
    assert kept.exists()


def test_lintian_finds_no_error(package):
    run("lintian", "--allow-root", "--fail-on", "error", package, timeout=280)


def test_the_package_runs_where_its_compiler_is_not_installed(package, tmp_path):
    run("dpkg-deb", "--extract", package, tmp_path)
    for name in ("outcall", "outcalld"):
        needs = run("objdump", "--private-headers", tmp_path / "usr/bin" / name).stdout
        assert "GLIBC_2" in needs and not re.findall(r"GLIBCXX_.*|CXXABI_.*|R(?:UN)?PATH.*", needs)
        assert all(int(major) <= 12 for major in re.findall(r"GCC_(\d+)", needs))


def test_from_the_package_to_an_agent_and_back(machine, package, internet):
    assert "usermod -aG outcall" in install(machine, package, "apt install --yes")
    outsider = machine.sh("outcall doctor", USER, check=False)
    assert outsider.returncode == 1 and f"sudo usermod -aG outcall {USER}" in outsider.stdout
    join_group(machine)
    does_the_main_job(machine, internet)
    assert machine.sh("pgrep --count --uid outcall-edge").stdout == "1\n"
    assert machine.sh("stat -c %a /var/lib/outcall").stdout == "700\n"
    assert machine.sh("zsh -fc 'ls $^fpath/_outcall(N)'").stdout.endswith("/_outcall\n")

    for verb in ("stop", "logs"):
        refused = machine.sh(f"outcall daemon {verb}", USER, check=False)
        assert refused.returncode == 1 and f"run: sudo outcall daemon {verb}" in refused.stderr
    assert "is listening" in machine.sh("outcall daemon logs").stdout
    assert "has stopped" in machine.sh("outcall daemon stop").stdout
    assert "not running" in machine.sh("outcall daemon stop", USER).stdout
    refused = machine.sh("outcall daemon start", USER, check=False)
    assert refused.returncode == 1 and "run: sudo outcall daemon start" in refused.stderr
    assert "OUTCALLD_FLAGS" in machine.sh("outcall daemon start -- --no-proxy", check=False).stderr
    machine.sh("outcall daemon start && outcall daemon start && systemctl is-active outcall")

    removed = machine.sh("apt remove --yes outcall; test -e /var/lib/outcall/ca.key")
    assert "come back with no policy" in removed.stdout
    assert machine.sh("pgrep outcalld", check=False).stdout == ""
    machine.sh("apt purge --yes outcall")
    assert machine.sh("find /etc /var/lib /usr/bin -name '*outcall*'").stdout == ""


def test_from_cmake_install_to_an_agent(machine, internet):
    from_the_build("env", f"DESTDIR={machine.root}/tmp/staged", "cmake", "--install", layout.BUILD)
    machine.sh("""cp -r /tmp/staged/. /
        systemd-sysusers; outcall daemon stop; systemctl enable --now outcall docker""")
    join_group(machine)
    assert "/usr/local/bin/outcalld" in machine.sh("systemctl show -P ExecStart outcall").stdout
    does_the_main_job(machine, internet)


def test_the_hardening_leaves_every_privileged_job_working(machine, package, internet):
    install(machine, package)
    join_group(machine)
    status = (machine.process(machine.sh("systemctl show -P MainPID outcall").stdout.strip())
              / "status").read_text()
    assert re.search(r"CapBnd:\s+0+243de5\n.*NoNewPrivs:\s+1\nSeccomp:\s+2", status, re.S), status

    api, other = internet.host("api.site.test"), internet["allowed.test"]
    done = machine.sh(f"""
        mkdir shop && cd shop
        KEY=hunter2 {RUN} --detach --name shop-1 --allow api.site.test --secret KEY=api.site.test \\
            --publish 3000 --volume cache:/cache -- httpd -f -p 127.0.0.1:3000 -h /cache
        outcall exec shop-1 sh -c 'echo published >/cache/note; outcall why
            curl -sS -H "X-Key: $KEY" https://api.site.test/'
        curl -sS --retry 9 --retry-all-errors http://localhost:3000/note
        outcall exec shop-1 sh -c 'trap "echo signalled; exit" TERM; touch ready; sleep 60 & wait' &
        until test -e ready; do sleep 0.1; done; kill $!; wait
        outcall grant shop-1 {other.address}:7 >/dev/null
        outcall exec shop-1 sh -c 'nc {other.address} 7 -e sh -c "echo; read _; touch open; cat"' &
        until test -e open; do sleep 0.1; done; outcall revoke --all; wait
        ln -s /var/lib/outcall ~/link
        ! {RUN} --volume ~/link:/x -- true
        """, USER)
    assert done.stdout.splitlines() == [
        "shop-1", "Nothing has been refused.", api.greeting.strip(), "published", "signalled",
        "Revoked 1 grant."]
    assert "reset by peer" in done.stderr and "bind mount denied" in done.stderr
    assert api.requests[0].headers["X-Key"] == "hunter2"
    machine.sh("systemctl reload outcall")
    log = machine.sh("outcall daemon logs").stdout
    assert not re.search(r"Z (warning|error) ", log) and log.count("is listening") == 1, log


def test_an_upgrade_keeps_the_store_the_ca_and_running_containers(machine, package, internet):
    api = internet.host("api.site.test")
    # The first daemon runs in the background from a build, as the quickstart leaves it.
    install(machine, package, "sh -c 'dpkg-deb --extract $0 built'")
    authority = machine.sh("""PATH=~/built/usr/bin:$PATH
        outcall daemon start >&2; outcall ca bundle""").stdout
    assert "takes over" in install(machine, package)
    join_group(machine)
    assert machine.sh("pgrep -x outcalld").stdout == \
        machine.sh("systemctl show -P MainPID outcall").stdout
    assert machine.sh("outcall ca bundle", USER).stdout == authority

    machine.sh("echo OUTCALLD_FLAGS=--ask-timeout=7 >>/etc/default/outcall")
    machine.sh(f"""
        echo hunter2 | outcall secret set KEY --host api.site.test
        {RUN} --no-workspace --detach --name shop-1 --allow api.site.test --secret KEY -- sleep 600
        """, USER)
    kept = "outcall ca bundle; outcall secret list; docker inspect -f {{.State.Pid}} shop-1"
    before, old_daemon = machine.sh(kept).stdout, machine.sh("pgrep -ax outcalld").stdout

    install(machine, package)
    machine.sh("outcall daemon start", USER)
    new_daemon = machine.sh("pgrep -ax outcalld").stdout
    assert "--ask-timeout=7" in new_daemon and new_daemon.split()[0] != old_daemon.split()[0]
    assert machine.sh(kept).stdout == before
    done = machine.sh("""outcall exec shop-1 sh -c '
        outcall why && curl -sS -H "X-Key: $KEY" https://api.site.test/'""", USER)
    assert done.stdout.endswith(api.greeting) and api.requests[0].headers["X-Key"] == "hunter2"


@pytest.mark.parametrize("path, broken, cause", [
    ("etc/outcall/rules.d/broken.yaml", "rules: [", "broken.yaml"),
    ("etc/default/outcall", "OUTCALLD_FLAGS=--no-porxy", "--no-porxy"),
    ("var/lib/outcall", "not a directory", "/var/lib/outcall")], ids=["rules", "flags", "store"])
def test_a_boot_with_a_bad_setting_leaves_the_network_shut(machine, package, internet, path, broken,
                                                           cause):
    site = internet["allowed.test"]
    machine.sh("install -D /dev/stdin /etc/outcall/rules.d/site.yaml", input=RULES)
    install(machine, package)
    machine.sh(f"""outcall daemon start
        docker run --detach --name scout --restart always --label managed-by=outcalld \\
            --network {layout.NETWORK} --dns {layout.GATEWAY} {layout.BUSYBOX_IMAGE} sleep 600""")
    machine.sh(f"systemctl kill -s STOP outcall; rm -rf /{path}; echo '{broken}' >/{path}")
    machine.power_off()
    machine.boot()

    assert "outcall.service" in machine.sh("systemctl show -P After docker").stdout.split()
    assert "hook forward" in machine.sh("nft list chain inet outcall forward").stdout
    machine.sh(f"docker exec scout sh -c '! nc -w 1 {site.address} 7 </dev/null'")
    assert site.seen == []
    failed = machine.sh("outcall daemon start", check=False)
    assert failed.returncode == 1 and cause in failed.stderr

    # It keeps trying, so mending the file is enough.
    machine.sh(f"rm /{path}")
    eventually(lambda: machine.sh("docker exec scout curl -sS -m 2 https://allowed.test/",
                                  check=False).stdout == site.greeting, "the way out", 60)
