import errno
import os
import signal
from dataclasses import replace

import pytest

from edgeagent.cache import store
from edgeagent.cache.store import DelegateCache, cache_token
from edgeagent.model.write import write_model
from edgeagent.plan import Config
from support.child import in_child
from support.models import dense_model

FILES = {"program.bin": b"compiled", "vendor/model/graph.bin": b"nested"}


def visit(cache, token="aa01", files=FILES):
    """Acts as a driver. Gives the status and the files that it found."""
    with cache.open(token) as entry:
        paths = [path for path in entry.folder.rglob("*") if path.is_file()] if entry.folder else []
        found = {path.relative_to(entry.folder).as_posix(): path.read_bytes() for path in paths}
        for name in files.keys() - found.keys() if entry.folder else ():
            (entry.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (entry.folder / name).write_bytes(files[name])
    return entry.status, found


def test_a_token_changes_with_all_that_a_driver_compiles_from():
    model, config = write_model(dense_model()), Config("gpu:fp16")
    tokens = [
        cache_token(model, config, "2.2", "A"),
        cache_token(write_model(dense_model(1)), config, "2.2", "A"),
        cache_token(model, Config("gpu:fp32"), "2.2", "A"),
        cache_token(model, replace(config, runtime="classic"), "2.2", "A"),
        cache_token(model, replace(config, options={"api": "opengl"}), "2.2", "A"),
        cache_token(model, config, "2.3", "A"),
        cache_token(model, config, "2.2", "B"),
    ]
    assert len(set(tokens)) == len(tokens)
    assert cache_token(model, replace(config, threads=4, options={"cache.x": "1"}), "2.2", "A") == tokens[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("program.bin", b"compilee"),
        ("program.bin", b""),
        ("program.bin", None),
        ("vendor/model/graph.bin", b"nestee"),
        ("planted.bin", b"unlisted"),
        ("manifest.json", b'{"prog'),
        ("manifest.json", b"\xff"),
        ("manifest.json", b"[]"),
    ],
)
def test_a_driver_sees_nothing_of_a_folder_that_has_changed(tmp_path, name, content):
    cache = DelegateCache(tmp_path)
    assert [visit(cache), visit(cache)] == [("miss", {}), ("hit", FILES)]
    if content is None:
        (tmp_path / "aa01" / name).unlink()
    else:
        (tmp_path / "aa01" / name).write_bytes(content)
    assert [visit(cache), visit(cache)] == [("read error", {}), ("hit", FILES)]


def test_what_a_driver_adds_on_a_hit_is_kept(tmp_path):
    cache, more = DelegateCache(tmp_path), FILES | {"late.bin": b"more"}
    assert [visit(cache)[0], visit(cache, files=more)[0], visit(cache)] == ["miss", "hit", ("hit", more)]


@pytest.mark.parametrize("dies", [False, True])
def test_nothing_is_trusted_after_a_driver_fails_or_dies(tmp_path, dies):
    cache = DelegateCache(tmp_path)
    visit(cache)

    def fail():
        with cache.open("aa01"):
            if dies:
                os.kill(os.getpid(), signal.SIGKILL)
            raise ChildProcessError

    with pytest.raises(ChildProcessError):
        in_child(fail)
    assert visit(cache) == ("miss", {})


def test_the_least_recently_used_go_first_but_not_one_in_use(tmp_path):
    cache, files = DelegateCache(tmp_path, max_bytes=2500), {"a": bytes(1000)}
    for age, token in enumerate(("aa01", "bb01", "aa01", "aa02")):
        visit(cache, token, files)
        os.utime(tmp_path / token, (age, age))
    assert {path.name for path in tmp_path.iterdir()} == {"aa01", "aa02", "locks"}
    with cache.open("aa01"):
        visit(cache, "cc01", {"a": bytes(2400)})
    assert visit(cache, "aa01", files)[0] == "hit"
    assert visit(cache, "dd01", {"a": bytes(2501)})[0] == "write error"
    assert not (tmp_path / "dd01").exists()


def test_a_held_lock_is_not_waited_for_without_end(tmp_path):
    with DelegateCache(tmp_path).open("aa01"):
        assert visit(DelegateCache(tmp_path, lock_wait_s=0.05)) == ("write error", {})


def test_a_full_disk_is_a_write_error(tmp_path, monkeypatch):
    def full(_path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "staged_file", full)
    assert visit(DelegateCache(tmp_path)) == ("write error", {})
    assert not (tmp_path / "aa01").exists()
