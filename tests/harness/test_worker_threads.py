"""A worker must have one thread when it forks, or QEMU aborts at the first that the fork starts."""

import pytest

pytestmark = pytest.mark.cells

LOADING = """
import os, platform, sys
from harness.protocol import Load, Settings
from harness.worker.requests import RequestHandler

handler = RequestHandler(Settings("full", platform.machine()))
for kind in ("tvmscript", "tflite", "torch", "script"):
    handler.handle(Load(kind, "full"), lambda _: None)
print("threads:", len(os.listdir("/proc/self/task")), "tqdm:", "tqdm" in sys.modules)
"""


def test_loading_the_kinds_leaves_one_thread_where_a_layer_brings_tqdm(cli):
    done = cli("exec", "--layer=torch", "--layer=tflite", "tvm27-x86_64", "--", "-c", LOADING)
    assert "threads: 1 tqdm: True" in done.text
