"""Where everything in the lab is: its paths, addresses and images."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("OUTCALL_BIN") or ROOT / "build/bin").resolve()
# What the tests of packaging install from.
BUILD = BIN.parent if (BIN.parent / "CPackConfig.cmake").exists() else ROOT / "build"
CACHE = ROOT / "build/lab"
# The machine's node and npm's folder, which an image has where Node's own images do.
NODE_FILES = {
    "/usr/local/bin/node": Path(shutil.which("node") or "/usr/bin/node").resolve(),
    "/usr/local/lib/node_modules/npm":
        Path(shutil.which("npm") or "/usr/bin/npm").resolve().parents[1],
}

RUN = Path("/run/lab")
TMP = RUN / "tmp"
DOCKER_SOCKET = "/run/docker.sock"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
INTERNET = "/run/netns/internet"

# The link between the lab's host and its internet.
HOST_ADDRESS = "192.0.2.2"
ROUTER_ADDRESS = "192.0.2.1"
HOST_ADDRESS_V6 = "2001:db8:ffff::2"
ROUTER_ADDRESS_V6 = "2001:db8:ffff::1"

# Every address in these ranges belongs to the internet's namespace.
PUBLIC = "203.0.113.0/24"
PUBLIC_V6 = "2001:db8:1::/64"
PRIVATE = "192.168.77.0/24"
PRIVATE_V6 = "fd00:77::/64"

RESOLVER = "203.0.113.1"
# Packets to these leave the host and are never answered.
SILENT = "198.51.100.1"
SILENT_V6 = "2001:db8:dead::1"

# Outcall's defaults.
GATEWAY = "10.200.0.1"
PROXY_PORT = 8080
PROXY_URL = f"http://{GATEWAY}:{PROXY_PORT}"
NETWORK = "outcall-default"

BUSYBOX_IMAGE = "lab/busybox:latest"
PYTHON_IMAGE = "lab/python:latest"
