"""A real Docker daemon that cannot touch the contributor's own.

Left to itself, dockerd adopts the containerd that it finds in /run/containerd, and with --bridge=none it
deletes docker0. So it runs in namespaces of its own, where it sees neither.
"""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from matrix.engines import daemon
from matrix.errors import BrokenError
from matrix.host import machine
from tests.system.parts import wait_for

CONTEXT = "remote"
_PLENTY = 12e9  # bytes: twice what the images take
_NO_NETWORK = [
    "--bridge=none",
    *(f"--{name}=false" for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")),
]
_PLACES = {"data-root": "data", "exec-root": "run", "pidfile": "pid", "config-file": "daemon.json"}
# dockerd keeps a key in /etc/docker. A listening socket comes as standard input, and goes on as from systemd.
_APART = """
for folder in /run/containerd /etc/docker; do mkdir -p $folder; mount -t tmpfs hidden $folder; done
if [ "$DISK" ]; then hostname elsewhere; mkdir -p data; mount -t tmpfs -o "size=$DISK" disk data; fi
if [ "$LISTEN_FDS" ]; then export LISTEN_PID=$$; exec 3<&0 </dev/null; fi
exec "$@"
"""


def place_for_images():
    """Memory where there is plenty, since a disk may take minutes to write and delete their files."""
    memory = os.statvfs("/dev/shm")
    room = min(memory.f_bavail * memory.f_frsize, machine.free_memory())
    return "/dev/shm" if room > _PLENTY and not memory.f_flag & os.ST_NOEXEC else "/var/tmp"


class Daemon:
    """Tests may stop it and start it again."""

    def __init__(self, dockerd, disk="", openssl=None):
        """With a size for its `disk`, it has a host name and a file system of its own, like a remote one.

        With `openssl`, it serves TLS too, as the Docker context CONTEXT in its `client_folder`.
        """
        self.folder = Path(tempfile.mkdtemp(prefix="dockerd-", dir=place_for_images()))
        self.host = f"unix://{self.folder}/socket"
        (self.folder / "daemon.json").write_text(json.dumps({"shutdown-timeout": 1}))
        own = [f"--{option}={self.folder / name}" for option, name in _PLACES.items()]
        self.client_folder = self.folder / "client"
        self._listener = None
        if openssl:
            self._listener = socket.create_server(("127.0.0.1", 0))  # no port of its own can be reached
            own += ["--host=fd://", *_tls_context(self.client_folder, openssl, self._listener)]
        apart = ["unshare", "--net", "--mount", "--uts", "sh", "-ec", _APART, "sh"]
        self._command = [*apart, dockerd, *_NO_NETWORK, f"--host={self.host}", *own]
        self._variables = {"DISK": disk, "LISTEN_FDS": "1" if openssl else ""}
        self.start()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=self.folder,
                stdin=self._listener or subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", **self._variables},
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

    def containers(self):
        with daemon.connect(self.host) as api:
            return api.containers(all=True)

    def stop(self):
        self._process.terminate()
        self._process.wait(120)

    def close(self):
        self.stop()
        if self._listener:
            self._listener.close()
        shutil.rmtree(self.folder)


def _tls_context(folder, openssl, listener):
    """Write a client's configuration folder, and return the options of its daemon."""
    name = hashlib.sha256(CONTEXT.encode()).hexdigest()
    keys, meta = folder / "contexts/tls" / name / "docker", folder / "contexts/meta" / name
    keys.mkdir(parents=True)
    meta.mkdir(parents=True)
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    written = ("-keyout", keys / "key.pem", "-out", keys / "cert.pem")
    subprocess.run([openssl, *request.split(), *written], check=True, capture_output=True)
    shutil.copy(keys / "cert.pem", keys / "ca.pem")
    endpoint = {"Host": f"tcp://127.0.0.1:{listener.getsockname()[1]}", "SkipTLSVerify": False}
    described = {"Name": CONTEXT, "Metadata": {}, "Endpoints": {"docker": endpoint}}
    (meta / "meta.json").write_text(json.dumps(described))
    (folder / "config.json").write_text("{}")
    files = {"tlscacert": "ca.pem", "tlscert": "cert.pem", "tlskey": "key.pem"}
    return ["--tlsverify", *(f"--{option}={keys / file}" for option, file in files.items())]
