"""Real servers for the tests, on this machine: a package index and Docker daemons."""

import hashlib
import io
import os
import shutil
import subprocess
import tempfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx.parser

from matrix.engines import daemon
from matrix.errors import BrokenError


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def model(name, body="y = Relu(x)", size=4):
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> {name} (float[{size}] x) => (float[{size}] y) {{ {body} }}'
    )


def save_cases(folder, quick=2, slow=True):
    """Quick cases, which are larger and so run first, and one that keeps its kernel busy for seconds."""
    folder.mkdir()
    for number in range(quick):
        onnx.save(model("quick", size=1000 + number), folder / f"quick{number}.onnx")
    if slow:
        body = """size = Constant <value = int64[2] {1400, 1400}> ()
            wide = Expand(x, size)  product = MatMul(wide, wide)
            top = ReduceMax <keepdims = 0> (product)  y = Add(x, top)"""
        onnx.save(model("slow", body, size=1), folder / "slow.onnx")
        np.save(folder / "slow.npy", np.ones(1, "float32"))
    return folder


class Index:
    """Serves a CPU-only "torch". It is an empty package, so its cells are small and run ONNX cases only."""

    def __init__(self, content=""):
        self.wheels = dict([_wheel("torch", "2.10.0+cpu", content), _wheel("torchvision", "0.25.0+cpu", "")])
        self.fault = None
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                name = self.path.strip("/").rpartition("/")[2].replace("%2B", "+")
                body = index.wheels.get(name) or index._page(name)
                if name.startswith("torch-") and index.fault == "other bytes":
                    body = _wheel("torch", "2.10.0+cpu", "# tampered")[1]
                self.send_response(200)
                self.send_header("Content-Type", "application/zip" if name in index.wheels else "text/html")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body[:200] if name in index.wheels and index.fault == "cut" else body)

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _page(self, project):
        return "".join(
            f'<a href="/{name}#sha256={hashlib.sha256(data).hexdigest()}">{name}</a>'
            for name, data in self.wheels.items()
            if name.startswith(f"{project}-")
        ).encode()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _wheel(name, version, content):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": content,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-py3-none-any.whl", data.getvalue()


class Daemon:
    """A Docker daemon of the tests' own, with no network, which they may stop."""

    def __init__(self, dockerd, *options, disk=None):
        """With a size for its `disk`, it has a host name and a file system of its own, like a remote one."""
        self.folder = Path(tempfile.mkdtemp(prefix="dockerd-", dir="/var/tmp"))
        self.host = f"unix://{self.folder}/socket"
        (self.folder / "daemon.json").write_text("{}")
        off = [
            "--bridge=none",
            *(f"--{name}=false" for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")),
        ]
        places = {"data-root": "data", "exec-root": "run", "pidfile": "pid", "config-file": "daemon.json"}
        own = [f"--{option}={self.folder / name}" for option, name in places.items()]
        own += [f"--containerd-namespace={self.folder.name.replace('_', 'x')}"]
        self._command = [dockerd, *off, *own, "--shutdown-timeout=1", "-H", self.host, *options]
        if disk:
            script = 'hostname elsewhere && mkdir "$1" && mount -t tmpfs -o "size=$2" disk "$1" && shift 2'
            apart = ["unshare", "--uts", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]
            self._command[:0] = [*apart, self.folder / "data", disk]
        self.start()

    def resize(self, disk):
        inside = ["nsenter", "--mount", f"--target={self._process.pid}"]
        subprocess.run([*inside, "mount", "-o", f"remount,size={disk}", self.folder / "data"], check=True)

    def start(self):
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=os.environ | {"PATH": path}
            )
        wait_for(self._answers, 120)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        if not (self.folder / "socket").exists():
            return False
        try:
            daemon.connect(self.host).close()
        except BrokenError:
            return False
        return True

    def stop(self):
        self._process.terminate()
        self._process.wait(120)

    def containers(self):
        with daemon.connect(self.host) as api:
            return api.containers(all=True)

    def close(self):
        self.stop()
        subprocess.run(["umount", self.folder / "run/netns/default"], capture_output=True)
        shutil.rmtree(self.folder, ignore_errors=True)
