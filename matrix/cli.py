import os, sys, tempfile
def main() -> None:
    from matrix import config, cells, store, progress
    from matrix.engines.local import LocalEngine
    assert sys.argv[1] == "exec", "only exec exists so far"
    c = config.load(); e = LocalEngine(c, store.Store(config.cache_folder() / "layers", c, progress.Progress()))
    [cell] = cells.select(c, [sys.argv[2]]); e.build(cell)
    l = e.launch(cell, "/tmp"); l.environment["PYTHONPATH"] = "/work/main:" + l.environment["PYTHONPATH"]
    os.execve(l.python[0], [*l.python, *sys.argv[4:]], l.environment)
