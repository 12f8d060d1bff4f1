"""Makes the lab's images from the machine's own programs, so that no registry is needed."""

import fcntl
import hashlib
import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

from . import layout, pki
from .util import run

ARCHIVES = {
    layout.BUSYBOX_IMAGE: layout.CACHE / "busybox.tar",
    layout.PYTHON_IMAGE: layout.CACHE / "python.tar",
}
_BUSYBOX = "/bin/busybox"
_CURL = "/usr/bin/curl"
_UNUSED_PYTHON = re.compile(
    r"/(test|config-[^/]*|distutils|ensurepip|idlelib|lib2to3|pydoc_data|tkinter|venv)/"
    r"|/_(test|tkinter|dbm|gdbm|curses|sqlite3|xx|ctypes_test)[^/]*\.so$|/nis\.")
_TEXT_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nagent:x:65532:65532::/tmp:/bin/sh\n",
    "etc/group": "root:x:0:\nagent:x:65532:\n",
    "etc/nsswitch.conf": "hosts: files dns\n",
}


def libraries(*programs):
    """The shared libraries that these programs load."""
    listing = run("ldd", *programs, check=False).stdout
    return set(re.findall(r"(/\S+) \(0x", listing))


def _add(archive, name, data=b"", **fields):
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    for field, value in fields.items():
        setattr(entry, field, value)
    archive.addfile(entry, io.BytesIO(data))


def write_archive(path, files, links, texts={}, folders=()):
    """An image with busybox, these `files` of the machine's, and what else is given."""
    files = {_BUSYBOX, *libraries(_BUSYBOX), *files}
    links = links | {f"bin/{name}": "busybox" for name in run(_BUSYBOX, "--list").stdout.split()}
    links["usr/local/bin/npm"] = "../lib/node_modules/npm/bin/npm-cli.js"
    # An image has no ld.so.cache with which to find a library that is somewhere else.
    links |= {f"usr/lib/{Path(name).name}": name for name in files
              if ".so." in name and not name.startswith(("/lib", "/usr/lib"))}
    links = {name: target for name, target in links.items() if f"/{name}" not in files}
    with tarfile.open(path, "w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
        for name, mode in (("tmp", 0o1777), ("root", 0o700), ("usr/local/bin", 0o755),
                           *((folder, 0o755) for folder in folders)):
            _add(archive, name, type=tarfile.DIRTYPE, mode=mode)
        for name in sorted(files):
            archive.add(name)
        for name, target in links.items():
            _add(archive, name, type=tarfile.SYMTYPE, linkname=target)
        for name, text in (_TEXT_FILES | texts).items():
            _add(archive, name, text.encode())
        _add(archive, layout.CA_BUNDLE[1:], pki.CA_CERTIFICATE.read_bytes())


def _write_archives():
    curl = {_CURL} | libraries(_CURL)
    links = {"usr/lib/ssl/cert.pem": layout.CA_BUNDLE, "usr/bin/env": _BUSYBOX}
    write_archive(ARCHIVES[layout.BUSYBOX_IMAGE], curl, links)
    library = [str(path) for path in Path(sysconfig.get_path("stdlib")).rglob("*")
               if path.is_file() and not _UNUSED_PYTHON.search(str(path))]
    loaded = libraries(sys.executable, *(name for name in library if name.endswith(".so")))
    write_archive(ARCHIVES[layout.PYTHON_IMAGE], {sys.executable, *library, *loaded}, links)


def _fingerprint():
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for program in (_BUSYBOX, _CURL, sys.executable, *sorted(libraries(_CURL))):
        digest.update(str(os.stat(program).st_mtime_ns).encode())
    return digest.hexdigest()


def build():
    """Brings the cached CA and image archives up to date."""
    layout.CACHE.mkdir(parents=True, exist_ok=True)
    stamp = layout.CACHE / "fingerprint"
    with open(layout.CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == _fingerprint():
            return
        pki.create_authority()
        _write_archives()
        stamp.write_text(_fingerprint())
        # Under sudo, the checkout's owner must still be able to delete build/.
        owner = layout.ROOT.stat()
        for path in (layout.CACHE.parent, layout.CACHE, *layout.CACHE.iterdir()):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def load():
    """Imports the cached archives into the lab's engine."""
    imports = [
        subprocess.Popen(["docker", "import", "--change", 'CMD ["sh"]', archive, image],
                         stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        for image, archive in ARCHIVES.items()]
    if any([process.wait() for process in imports]):
        sys.exit(f"lab: cannot import the images; try removing {layout.CACHE}")
