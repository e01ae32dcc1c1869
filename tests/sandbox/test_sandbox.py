"""What a process can do in the real sandbox. It is this machine's Python, so no cell is needed."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from matrix.sandbox import launching
from matrix.sandbox.policy import Access, SandboxPolicy

pytestmark = pytest.mark.network  # on loopback, to the servers that are made here

# Stands in for a kernel with the oldest Landlock that is accepted, where the supervisor has no backing.
AS_OLDEST_KERNEL = """
import runpy, landlockpy
landlockpy._syscall.abi_version = lambda: 2
runpy.run_module("matrix.sandbox.supervisor", run_name="__main__")
"""


class Sandbox:
    def __init__(self, folder, oldest):
        self.folder = folder
        self.file = folder / "home/notes.txt"
        self.file.parent.mkdir()
        self.file.write_text("mine")
        self._oldest = oldest

    def run(self, code, **policy):
        """How the code ended, and the accesses that matter."""
        scratch = tempfile.mkdtemp(dir=self.folder)
        layers = (sys.prefix, sys.base_prefix, *policy.pop("layers", ()))
        command = [sys.executable, "-IBS", "-c", f"import os, socket\nFILE = {str(self.file)!r}\n{code}"]
        with tempfile.TemporaryFile() as reports:
            supervisor = launching.supervisor_command(reports.fileno())
            if self._oldest:
                supervisor[2:4] = ["-c", AS_OLDEST_KERNEL]
            done = subprocess.run(
                supervisor,
                input=launching.order(SandboxPolicy(scratch, layers, **policy), command, {"TMPDIR": scratch}),
                env=launching.supervisor_environment(),
                cwd=scratch,
                pass_fds=[reports.fileno()],
                capture_output=True,
            )
            reports.seek(0)
            accesses = [Access(**json.loads(line)) for line in reports]
        ending = done.stderr.decode().strip().rpartition("\n")[2] or done.returncode
        return ending, list(dict.fromkeys(access for access in accesses if not access.incidental))


@pytest.fixture(params=[False, True], ids=["this-kernel", "oldest-kernel"])
def sandbox(request, tmp_path):
    return Sandbox(tmp_path.resolve(), request.param)


@pytest.mark.parametrize(
    ("code", "action", "name"),
    [
        ("open(FILE)", "read", "notes.txt"),
        ("os.symlink(FILE, 'link'); open('link')", "read", "notes.txt"),
        ("os.listdir('../home')", "read", ""),
        ("open(FILE, 'a')", "write", "notes.txt"),
        ("open(FILE + '.new', 'w')", "write", "notes.txt.new"),
        ("os.mkdir('../home/new')", "write", "new"),
        ("os.remove(FILE)", "write", "notes.txt"),
        ("os.rename(FILE, 'taken')", "write", "notes.txt"),
        ("os.chmod(FILE, 0)", "write", "notes.txt"),
        ("os.utime(FILE, (1, 1))", "write", "notes.txt"),
    ],
)
def test_a_file_outside_is_denied_and_named(sandbox, code, action, name):
    before = sandbox.file.stat()
    ending, accesses = sandbox.run(code)
    assert ending.startswith("PermissionError")
    assert accesses == [Access(action, str(sandbox.file.parent / name))]
    assert (sandbox.file.stat(), list(sandbox.file.parent.iterdir())) == (before, [sandbox.file])


@pytest.mark.parametrize("code", ["open(FILE, 'w')", "os.truncate(FILE, 0)", "os.open(FILE, os.O_TRUNC)"])
def test_a_layer_is_only_read(sandbox, code):
    ending, _ = sandbox.run(f"assert open(FILE).read()\n{code}", layers=(str(sandbox.file.parent),))
    assert (ending.partition(":")[0], sandbox.file.read_text()) == ("PermissionError", "mine")


def test_an_allowed_path_is_opened_no_further_than_asked(sandbox):
    file = str(sandbox.file)
    code = "text = open(FILE).read(); open(FILE, 'w').write(text + '!')"
    _, accesses = sandbox.run(code, allow_read=(file,))
    assert accesses == [Access("read", file, allowed=True), Access("write", file)]
    assert sandbox.run(code, allow_write=(str(sandbox.file.parent),))[0] == 0
    assert sandbox.file.read_text() == "mine!"


def test_ordinary_work_meets_no_denial(sandbox):
    name = f"/dev/shm/{sandbox.folder.name}-{os.getpid()}"
    code = f"""
import multiprocessing, shutil, subprocess, threading
assert not os.path.exists(FILE + '.absent')
os.makedirs(os.getcwd() + '/a/b', exist_ok=True)
open('a/f', 'w').close(); os.chmod('a/f', 0o700); shutil.copy2('a/f', 'g'); os.rename('g', 'a/b/g')
assert os.stat('a/b/g').st_mode & 0o777 == 0o700
with multiprocessing.get_context('fork').Pool(1) as pool:
    assert pool.map(abs, [-1]) == [1]
child = subprocess.Popen(['/bin/sleep', '60'], start_new_session=True)
os.killpg(child.pid, 9); child.wait()
open('/proc/self/oom_score_adj', 'w').write('1000')
assert open('/proc/self/oom_score_adj').read() == '1000\\n'
open({name!r}, 'w').close()
for family, address in ((socket.AF_INET, ('', 0)), (socket.AF_UNIX, 'socket')):
    server = socket.socket(family); server.bind(address); server.listen()
    client = socket.socket(family); client.settimeout(60); client.connect(server.getsockname())
    client.send(b'x')
    assert server.accept()[0].recv(1) == b'x'
assert socket.getaddrinfo('localhost', 80)
"""
    assert sandbox.run(code) == (0, [])
    assert not Path(name).exists()


@pytest.mark.parametrize(
    ("family", "kind", "use"),
    [
        (socket.AF_INET, socket.SOCK_STREAM, "connect({})"),
        (socket.AF_INET, socket.SOCK_DGRAM, "sendto(b'x', {})"),
        (socket.AF_UNIX, socket.SOCK_STREAM, "connect({})"),
        (socket.AF_UNIX, socket.SOCK_DGRAM, "sendto(b'x', {})"),
    ],
)
def test_anothers_server_is_not_reached(sandbox, monkeypatch, family, kind, use):
    monkeypatch.chdir(sandbox.folder)  # since a socket's path must be short
    with socket.socket(family, kind) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else "server")
        server.setblocking(False)
        if kind == socket.SOCK_STREAM:
            server.listen()
        address = server.getsockname() if family == socket.AF_INET else "../server"
        ending, (access,) = sandbox.run(f"socket.socket({family:d}, {kind:d}).{use.format(repr(address))}")
        with pytest.raises(BlockingIOError):
            server.accept() if kind == socket.SOCK_STREAM else server.recv(1)
    assert (ending.partition(":")[0], access.action) == ("PermissionError", "connect to")
    assert (str(address[1]) if family == socket.AF_INET else "/server") in access.target


def test_its_own_server_listens_on_loopback_alone(sandbox):
    code = "s = socket.create_server(('', 0)); exit(repr(s.getsockopt(1, socket.SO_BINDTODEVICE, 16)))"
    assert sandbox.run(f"from sys import exit\n{code}")[0] == repr(b"lo\0")


def test_another_process_is_neither_signalled_nor_read(sandbox):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        ending, accesses = sandbox.run(f"os.kill({other.pid}, 15)")
        reading, _ = sandbox.run(f"open('/proc/{other.pid}/environ').read()")
    assert (other.returncode, accesses) == (0, [Access("signal", f"process {other.pid}")])
    assert [said.partition(":")[0] for said in (ending, reading)] == ["PermissionError"] * 2


def test_the_supervisor_ends_as_its_worker_does(sandbox):
    assert [sandbox.run(code)[0] for code in ("os._exit(7)", "os.kill(os.getpid(), 9)")] == [7, -9]
