"""The container API (docs/containers.md)."""

import os
import re
import socket

import pytest

from lab import DEADLINE, eventually, layout, read_all
from lab.docker import IDLE
from lab.registry import serve_registry

IMAGE = layout.BUSYBOX_IMAGE


def call(daemon, verb, **body):
    return daemon.request("POST", f"/api/v1/container/{verb}", body)


def detail(daemon, name):
    return daemon.request("GET", f"/api/v1/container?name={name}")


def test_a_container_is_hardened_and_still_usable(daemon):
    shop = daemon.create(env=["MODE=secret", "https_proxy=http://elsewhere.test", "NO_PROXY=*"])
    assert re.fullmatch("outcall-[0-9a-f]{8}", shop.name)
    seen = shop.inspect()
    assert set(seen["Config"]["Labels"]) == {"managed-by", "outcall.network", "outcall.created-at"}
    limits = [seen["HostConfig"][key] for key in ("Memory", "CpuShares", "PidsLimit")]
    assert limits == [4 << 30, 1024, 4096]

    status = shop.sh("cat /proc/self/status /proc/1/cmdline /etc/resolv.conf").stdout
    for expected in ("CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Uid:\t65532", "init",
                     "ndots:0"):
        assert expected in status
    assert "Read-only" in shop.sh("touch /bin/x").stderr
    assert shop.sh("for d in /tmp ~; do cp /bin/busybox $d/true && $d/true || exit; done;"
                   "test -S /run/outcall/agent.sock -a -x /usr/local/bin/outcall").returncode == 0
    env = dict(line.split("=", 1) for line in shop.exec("env").stdout.splitlines())
    for name, value in {"http_proxy": layout.PROXY_URL, "https_proxy": layout.PROXY_URL,
                        "no_proxy": "localhost,127.0.0.1"}.items():
        assert env[name] == env[name.upper()] == value
    assert env["MODE"] == "secret"


def test_any_user_has_a_name_and_a_writable_home(daemon):
    shop = daemon.create(user="4321:8765", env=["HOME=/opt/me"])
    assert shop.sh("id -un; id -gn; touch ~/x && echo ~outcall").stdout.split() == [
        "outcall", "outcall", "/opt/me"]


def test_list_and_detail(daemon, docker, tmp_path):
    docker.unmanaged("stranger")
    shop = daemon.create("shop-1", env=["MODE=secret"], volumes=[f"{tmp_path}:/data:ro"],
                         include_outcall_helper_mounts=False)
    [summary] = daemon.get("/api/v1/containers")
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}Z", summary["created_at"])
    assert summary == {
        "container_id": shop.id, "name": "shop-1", "image": IMAGE, "state": "running",
        "network": layout.NETWORK, "created_at": summary["created_at"], "exit_code": None,
        "unconfined": None}
    seen = detail(daemon, "shop-1").data
    env = seen.pop("env")
    assert [m for m in seen.pop("mounts") if "/ca-bundles/" not in m] == [f"{tmp_path}:/data:ro"]
    assert seen == summary | {"ip_address": shop.ip}
    assert "MODE=<redacted>" in env and all(item.endswith("=<redacted>") for item in env)
    assert daemon.get("/api/v1/containers?detail=true") == [detail(daemon, shop.id).data]
    assert detail(daemon, shop.id[:4]).status == 404


def test_stop_and_remove_in_each_state(daemon, docker):
    daemon.create("shop-1")
    assert call(daemon, "create", image=IMAGE, name="shop-1").status == 409
    assert call(daemon, "remove", name="shop-1").status == 409
    assert call(daemon, "stop", name="shop-1", timeout=301).status == 422
    assert call(daemon, "stop", name="shop-1").data == {"name": "shop-1", "stopped": True}
    assert call(daemon, "stop", name="shop-1").data["stopped"] is False
    assert detail(daemon, "shop-1").data["exit_code"] == 143
    assert call(daemon, "start", name="shop-1").data == {"name": "shop-1", "started": True}
    assert call(daemon, "remove", name="shop-1", force=True).data["removed"] is True
    assert call(daemon, "remove", name="shop-1").data == {"name": "shop-1", "removed": False}
    assert call(daemon, "stop", name="shop-1").status == detail(daemon, "shop-1").status == 404
    assert docker.names() == []


def test_every_call_refuses_an_unmanaged_container(daemon, docker):
    stranger = docker.unmanaged("stranger")
    size = {"rows": 1, "columns": 1}
    for verb, more in {"start": {}, "stop": {}, "remove": {"force": True}, "attach": {}, "logs": {},
                       "wait": {}, "exec": {"cmd": ["true"]}, "signal": {"signal": 9},
                       "resize": {"terminal_size": size}}.items():
        assert call(daemon, verb, name="stranger", **more).status == 403, verb
    assert detail(daemon, "stranger").status == 403
    assert stranger.running()


def test_a_bad_field_creates_nothing(daemon, docker):
    for fields, status, cause in [
            ({"image": "lab/absent"}, 404, "lab/absent"),
            ({"image": "a/../../info"}, 422, "image"),
            ({"name": "a b"}, 422, "name"),
            ({"name": "a"}, 422, "two characters"),
            ({"name": "a" * 129}, 422, "name"),
            ({"network": "absent"}, 404, "outcall-absent"),
            ({"user": "0:1"}, 422, "user"),
            ({"user": "1:0"}, 422, "user"),
            ({"user": "1000"}, 422, "user"),
            ({"user": "root:root"}, 422, "user"),
            ({"memory_limit": (6 << 20) - 1}, 422, "memory_limit"),
            ({"cpu_shares": 1}, 422, "cpu_shares"),
            ({"pids_limit": -1}, 422, "pids_limit"),
            ({"env": ["NOVALUE"]}, 422, "env[0]"),
            ({"cmd": ["a\0b"]}, 422, "cmd"),
            ({"working_dir": "here"}, 422, "working_dir"),
            ({"privileged": True}, 422, "privileged"),
            ({"publish": [0]}, 422, "publish"),
            ({"host_ports": [65536]}, 422, "host_ports"),
            ({"rule_file": "version: 1\nrules: [{id: a, action: alow, hosts: [a]}]"}, 422, "alow"),
            ({"volumes": [f"{daemon.state_dir}:/x:ro"]}, 422, "bind mount denied"),
            ({"volumes": ["one:/x", "two:/x/"]}, 422, "two volumes"),
            ({"volumes": ["one:/etc"]}, 422, "/etc/resolv.conf")]:
        reply = call(daemon, "create", **{"image": IMAGE, **fields})
        assert (reply.status, cause in reply.error) == (status, True), (fields, reply.error)
    assert docker.names() == []


def test_a_named_volume_cannot_stand_for_a_protected_path(daemon, docker):
    docker("volume", "create", "-o", "type=none", "-o", "o=bind", "-o",
           f"device={daemon.rules_dir}", "rules")
    reply = call(daemon, "create", image=IMAGE, volumes=["rules:/x"])
    docker("volume", "rm", "rules")
    assert reply.error.startswith("bind mount denied")


def test_a_quick_exit_succeeds_and_a_failed_start_leaves_nothing(daemon, docker, tmp_path):
    daemon.create("quick", cmd=["false"])
    assert call(daemon, "wait", name="quick").data == {"exit_code": 1}
    reply = call(daemon, "create", image=IMAGE, cmd=IDLE,
                 volumes=[f"{tmp_path}:/bin/busybox"])
    assert reply.status >= 400
    assert docker.names() == ["quick"]


def test_its_own_rules_and_ports_survive_a_restart(daemon, internet):
    daemon.allow("example.org")
    shop = daemon.create(
        only=True, publish=[3000], cmd=["httpd", "-f", "-p", "127.0.0.1:3000", "-h", "/etc"],
        rule_file="version: 1\nrules: [{id: own, action: allow, hosts: [allowed.test]}]")
    other = daemon.create()
    for restart in (False, True):
        if restart:
            daemon.restart()
        assert shop.curl("https://allowed.test/").stdout == internet["allowed.test"].greeting
        assert other.curl("https://allowed.test/").returncode != 0
        assert shop.curl("https://example.org/").returncode != 0
        eventually(lambda: b"hosts: files dns" in published(3000), "the published port")
    assert internet["example.org"].seen == []
    assert other.curl("https://example.org/").returncode == 0


def published(port):
    try:
        with socket.create_connection(("127.0.0.1", port), DEADLINE) as connection:
            connection.sendall(b"GET /nsswitch.conf HTTP/1.0\r\n\r\n")
            return read_all(connection)
    except OSError:
        return b""


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "$(hostname -i)"])
def test_a_published_port_is_held_while_the_container_runs(daemon, docker, address):
    daemon.create("web", publish=[3000], cmd=["sh", "-c", f"httpd -f -p {address}:3000 -h /etc"])
    eventually(lambda: b"hosts: files dns" in published(3000), "the published port")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((layout.HOST_ADDRESS, 3000), DEADLINE)
    assert call(daemon, "create", image=IMAGE, publish=[3000]).status == 409
    assert docker.names() == ["web"]

    call(daemon, "stop", name="web")
    with socket.create_server(("127.0.0.1", 3000)):
        assert call(daemon, "start", name="web").status == 409


def test_a_port_that_is_busy_at_a_restart_is_published_once_it_is_free(daemon):
    daemon.create(publish=[3000, 3001],
                  cmd=["sh", "-c", "httpd -p 3000 -h /etc; httpd -f -p 3001 -h /etc"])
    daemon.stop()
    with socket.create_server(("127.0.0.1", 3000)):
        daemon.start()
        eventually(lambda: b"hosts: files dns" in published(3001), "the port that was free")
        assert daemon.log().count("cannot publish port 3000") == 1
    eventually(lambda: b"hosts: files dns" in published(3000), "the port that was busy")


def test_a_new_volume_belongs_to_the_user_and_an_old_one_is_left_alone(daemon, docker):
    docker("volume", "create", "old")
    shop = daemon.create(user="4321:8765", volumes=["new:/new", "old:/old"])
    owners = shop.sh("touch /new/x && stat -c %u:%g /new /old").stdout.split()
    call(daemon, "remove", name=shop.name, force=True)
    docker("volume", "rm", "old", "new")
    assert owners == ["4321:8765", "0:0"]


def test_without_a_proxy_or_a_shim(stopped_daemon, tmp_path):
    daemon = stopped_daemon.start("--no-proxy", "--shim-host-path", tmp_path / "absent")
    assert str(tmp_path / "absent") in call(daemon, "create", image=IMAGE).error
    bare = {"include_outcall_helper_mounts": False}
    assert call(daemon, "create", image=IMAGE, host_ports=[5432], **bare).status == 422
    assert "proxy" not in daemon.create(env=["HTTP_PROXY=x"], **bare).exec("env").stdout.lower()


def test_pull(daemon, docker, internet):
    serve_registry(internet.host("registry.test"))
    image = "registry.test/tool"
    assert call(daemon, "pull", image=image).data == {"image": image, "pulled": True}
    assert call(daemon, "pull", image=image).data["pulled"] is False
    docker("rmi", image)
    assert call(daemon, "pull", image=f"{image}:absent").status in (404, 502)


def test_a_client_that_leaves_a_stream_costs_nothing(daemon):
    daemon.create("quiet")

    def descriptors():
        return len(os.listdir(f"/proc/{daemon.pid}/fd"))

    before = descriptors()
    for verb, body in [("attach", '{"name":"quiet"}'),
                       ("logs", '{"name":"quiet","follow":true}')] * 5:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(daemon.socket))
            client.sendall(f"POST /api/v1/container/{verb} HTTP/1.1\r\nHost: x\r\n"
                           f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
    eventually(lambda: descriptors() <= before, "the streams to close")
