import pytest

from matrix.host import machine

V1 = "4:memory:/docker/abc\n0::/\n"
V2 = "0::/jobs/ours\n"


@pytest.mark.parametrize(
    ("membership", "files", "free"),
    [
        (V2, {}, 1024_000),
        (V2, {"memory.max": "max"}, 1024_000),
        (V2, {"memory.max": 900}, 900),
        (
            V2,
            {"memory.max": 900, "memory.current": 700, "memory.stat": "active_file 9\ninactive_file 1"},
            210,
        ),
        (V2, {"memory.max": 900, "memory.current": 950, "memory.stat": "shmem 950"}, 0),
        (
            V2,
            {
                "jobs/ours/memory.max": 800,
                "jobs/memory.max": 900,
                "jobs/memory.current": 600,
                "jobs/memory.stat": "anon 600",
            },
            300,
        ),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": 900,
                "memory/memory.usage_in_bytes": 700,
                "memory/memory.stat": "inactive_file 5\ntotal_inactive_file 100",
            },
            300,
        ),
    ],
)
def test_free_memory_is_what_the_tightest_group_has_left(tmp_path, monkeypatch, membership, files, free):
    for name, content in {"meminfo": "MemAvailable: 1000 kB", "self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".rstrip() + "\n")
    monkeypatch.setattr(machine, "_PROC", tmp_path)
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    assert machine.free_memory() == free
