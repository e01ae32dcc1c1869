import codecs

import pytest

from matrix import cells, config, layers
from matrix.errors import UsageError

OWN_STACK = """format = 1
[stacks.mine]
tvm = ["apache-tvm==0.27.0.post1"]
torch = "2.10.0"
torchvision = "0.25.0"
onnx = "1.20.1"
onnxruntime = "1.23.2"
"""


def load(tmp_path, content):
    path = tmp_path / "ma configuración.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return config.load(path)


def test_the_built_in_matrix_varies_its_references():
    stacks = config.load().stacks
    assert list(stacks) == ["tvm19", "tvm25", "tvm26", "tvm27"]
    assert len({stack.torch for stack in stacks.values()}) >= 2
    assert len({stack.onnxruntime for stack in stacks.values()}) >= 3


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + OWN_STACK.encode(),
        OWN_STACK.replace("\n", "\r\n").encode(),
        OWN_STACK.encode("utf-16"),
        OWN_STACK.replace("format = 1\n", "").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, OWN_STACK)


def test_a_users_file_adds_to_the_built_in_one(tmp_path):
    own = load(tmp_path, OWN_STACK + '[stacks.tvm27]\nonnx = "1.24.0"\n[suites.ours]\npath = "our cases"')
    assert list(own.stacks) == ["tvm19", "tvm25", "tvm26", "tvm27", "mine"]
    assert (own.stacks["tvm27"].onnx, own.stacks["tvm27"].torch) == ("1.24.0", "2.10.0")
    assert own.suites["ours"].path == str(tmp_path / "our cases")
    assert own.locks == str(tmp_path / "locks")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("timout = 3", "unknown key 'timout'. Did you mean 'timeout'?"),
        (OWN_STACK + "pakages = []", "stacks.mine: unknown key 'pakages'. Did you mean 'packages'?"),
        ('[profiles.p]\narch = "arm64"', "unknown value 'arm64'"),
        ('prepare = "tvm72"', "unknown stack 'tvm72'"),
        ('timeout = "long"', "got `str` at `timeout`"),
        ("timeout = -1", "> 0"),
        ("format = 2", "Upgrade tvm-matrix"),
        ("[stacks", "not valid TOML"),
        (b"prepare = '\xe9'", "not UTF-8"),
        ('[stacks.mine]\ntorch = "2"', "missing required field"),
        ('[suites."a/b"]\npath = "."', "cannot be a name"),
        ('[stacks.tvm27]\npackages = ["--index-url x"]', "is not a requirement"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, content, words):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, content)
    assert words in str(raised.value)
    assert "ma configuración.toml" in str(raised.value)


def test_changed_pins_need_a_new_lock(tmp_path):
    own = load(tmp_path, '[stacks.tvm27]\nonnxruntime = "1.23.2"')
    with pytest.raises(UsageError, match="tvm-matrix lock"):
        layers.of_cell(own, cells.select(own, ["tvm27-x86_64"])[0], "x86_64")
