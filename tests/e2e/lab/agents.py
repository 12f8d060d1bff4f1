"""What the recipes need of the world: a base image, package registries and the providers' APIs."""

import json
import shutil
import tempfile
from pathlib import Path

from . import images, layout
from .origin import Response
from .util import run

BASE_IMAGE = "lab/node:latest"
# The npm packages of the real agents, which scripts/test fetches.
PACKAGES = layout.ROOT / "build/agents"
ANSWER = "The lab says hello."

_PROGRAMS = "apt-get bash diff dpkg dpkg-deb dpkg-split git grep ldconfig rm " \
    "start-stop-daemon tar".split()
_FOLDERS = ["/usr/lib/apt/methods", "/usr/share/dpkg"]
_DEB_FIELDS = "Version: 1\nArchitecture: all\nMaintainer: Lab\nDescription: A stand-in\n"


def import_base_image():
    """A stand-in for node:26-bookworm-slim, with the machine's own node, npm, apt and dpkg."""
    node, npm = layout.NODE_FILES.values()
    programs = {shutil.which(name) for name in _PROGRAMS} | {"/usr/lib/apt/methods/http", str(node)}
    files = programs | images.libraries(*programs)
    # The agents' own programs load these.
    libc = Path(next(name for name in files if name.endswith("/libc.so.6")))
    files |= {str(libc.with_name(name)) for name in ("libdl.so.2", "libpthread.so.0", "librt.so.1")}
    for folder in (*_FOLDERS, npm):
        files |= {str(path) for path in Path(folder).rglob("*") if path.is_file()}
    texts = {"etc/apt/sources.list": "deb [trusted=yes] http://deb.debian.org/ ./\n",
             "var/lib/dpkg/status": ""}
    links = {place[1:]: str(source) for place, source in layout.NODE_FILES.items()
             if place != str(source)} | {"usr/bin/env": "/bin/busybox"}
    empty = ["etc/apt/apt.conf.d", "var/cache/apt/archives/partial", "var/lib/apt/lists/partial",
             "var/lib/dpkg/info", "var/lib/dpkg/updates", "var/log/apt"]
    with tempfile.NamedTemporaryFile() as archive:
        images.write_archive(archive.name, files, links, texts, empty)
        run("docker", "import", "--change",
            f"ENV NODE_EXTRA_CA_CERTS={layout.CA_BUNDLE} NPM_CONFIG_PREFIX=/usr/local",
            archive.name, BASE_IMAGE)


def serve_debian(origin, names):
    """A repository in which each package holds one file, /usr/share/installed/NAME."""
    index = ""
    for name in names:
        with tempfile.TemporaryDirectory() as top:
            fields = f"Package: {name}\n{_DEB_FIELDS}"
            for path, text in (("DEBIAN/control", fields), (f"usr/share/installed/{name}", "")):
                Path(top, "tree", path).parent.mkdir(parents=True)
                Path(top, "tree", path).write_text(text)
            run("dpkg-deb", "-Znone", "--build", "tree", "it.deb", cwd=top)
            data = origin.routes[f"/{name}.deb"] = Path(top, "it.deb").read_bytes()
            digest = run("sha256sum", "it.deb", cwd=top).stdout.split()[0]
        index += f"{fields}Filename: {name}.deb\nSize: {len(data)}\nSHA256: {digest}\n\n"
    origin.routes |= {"/./Packages": index.encode(), "*": Response(status=404)}


def serve_agent_packages(origin):
    """An npm registry with the packages in PACKAGES."""
    documents = {}
    archives = sorted(PACKAGES.glob("*.tgz"))
    assert archives, f"{PACKAGES} is empty; `sudo scripts/test e2e` fills it"
    for path in archives:
        manifest = json.loads(path.with_suffix(".json").read_text())
        manifest["dist"] = {"tarball": f"https://{origin.name}/{path.name}"}
        document = documents.setdefault(manifest["name"], {"versions": {}})
        document["versions"][manifest["version"]] = manifest
        document["dist-tags"] = {"latest": min(document["versions"], key=len)}
        origin.routes[f"/{path.name}"] = lambda _, path=path: path.read_bytes()
    for name, document in documents.items():
        origin.routes["/" + name.replace("/", "%2f")] = _json({"name": name, **document})
    origin.routes["*"] = Response(status=404)


def _json(value):
    return Response(json.dumps(value).encode(), 200, {"Content-Type": "application/json"})


def _events(*events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Response(text.encode(), 200, {"Content-Type": "text/event-stream"})


def serve_anthropic(origin):
    """The Messages API, which answers every prompt with ANSWER."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_lab", "type": "message", "role": "assistant", "model": "lab",
               "content": [], "stop_reason": None, "usage": usage}
    origin.routes |= {"*": _json({}), "/v1/messages": _events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0,
         "delta": {"type": "text_delta", "text": ANSWER}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"})}


def serve_openai(origin):
    """The same for the Responses API. It has no WebSocket."""
    item = {"type": "message", "id": "msg_lab", "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER}]}
    answer = _events({"type": "response.created", "response": {"id": "resp_lab"}},
                     {"type": "response.output_item.done", "item": item},
                     {"type": "response.completed", "response": {"id": "resp_lab"}})
    account = {"email": "ada@example.org", "chatgpt_user_id": "u", "chatgpt_account_id": "a",
               "chatgpt_plan_type": "plus", "chatgpt_account_is_fedramp": False}
    origin.routes |= {"*": Response(status=404),
                      "/api/accounts/v1/user-auth-credential/whoami": _json(account)}
    origin.routes["/v1/responses"] = lambda request: (
        answer if request.method == "POST" else Response(status=426))
