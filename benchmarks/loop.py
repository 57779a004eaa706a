"""The daily loop beside doing it by hand: send, deploy again, run a folder, start a command.

EDGE_CORPUS=FOLDER python benchmarks/loop.py [transfer] [unchanged] [stream] [start] [commands]
"""

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import (
    BIN,
    LINKS,
    corpus_model,
    edge,
    in_turns,
    median_wall_s,
    phones,
    print_table,
    run_parts,
    saved_dense_model,
    scratch,
    timed,
)

import edgehost
from edgeagent.model.file import ModelFile
from edgeagent.model.write import save_model
from edgeemulator import PhoneSpec

ROUNDS = 5
SMALL_MODEL = "mobilenet_v2_1.0_224_quant"
CPU = ("--backend", "cpu", "--threads", "1")
STREAMED = 1000
BY_HAND = 20  # Inputs that are really pushed, run and pulled one at a time. The cost of each is the same.


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def fine_tuned(model: Path, seed: int) -> Path:
    """The model with 2% of its weights changed, and all of them moved by a longer description."""
    graph = ModelFile.open(model).read()
    weights = [tensor for tensor in graph.subgraphs[0].tensors if tensor.name.startswith("weights")]
    changed = np.frombuffer(weights[-1].data, np.float32).copy()
    count = len(changed) * len(weights) // 50
    changed[:count] = np.random.default_rng(seed).normal(0, 0.03, count)
    weights[-1].data, graph.description = changed.tobytes(), "Fine-tuned. " * 100
    save_model(graph, model.with_name("tuned.tflite"))
    return model.with_name("tuned.tflite")


def transfer() -> bool:
    """Ours is timed from opening the file, with both ends' hashing and the phone's fsync."""
    rows = []
    for link, speed in LINKS.items():
        with scratch() as folder, phones(PhoneSpec(link=speed)), edgehost.connect() as phone:
            rounds = []
            for seed in range(3):
                model = saved_dense_model(folder, 100, seed)
                for path in (model, fine_tuned(model, seed)):
                    before = phone.link.bytes_sent
                    ours_s = seconds(lambda path=path: phone.upload(ModelFile.open(path)))
                    share = 100 * (phone.link.bytes_sent - before) / path.stat().st_size
                    rounds.append((ours_s, timed("adb", "push", path, "/data/local/tmp/m").wall_s, share))
        for case, times in (("first", rounds[::2]), ("2% changed", rounds[1::2])):
            ours_s, push_s, share = map(float, np.median(times, axis=0))
            rows.append((link, case, ours_s, push_s, push_s / ours_s, share))
    heading = ("link", "transfer", "edge s", "adb push s", "times sooner", "% of the bytes")
    print_table("A model of 100 MB. Targets on usb2: 1x at first; then 5x and 5%", heading, rows)
    return rows[2][4] >= 1 and rows[3][4] >= 5 and rows[3][5] <= 5


def unchanged() -> bool:
    small = corpus_model(SMALL_MODEL)
    rows = []
    for link, speed in LINKS.items():
        with scratch() as folder, phones(PhoneSpec(link=speed)):
            for model in (small, saved_dense_model(folder, 100)):
                first_s = edge("deploy", model).wall_s
                runs = in_turns(
                    2 * ROUNDS,
                    {
                        "edge": lambda model=model: edge("deploy", model),
                        "peer": lambda: timed(BIN / "litert-benchmark", "--model", small),
                    },
                )
                ours_s, peer_s = map(median_wall_s, runs.values())
                rows.append((link, model.stat().st_size / 1e6, first_s, ours_s, peer_s, peer_s / ours_s))
    heading = ("link", "MB", "first deploy s", "again s", "litert-benchmark s", "times sooner")
    print_table("edge deploy with nothing changed. The target is 2x", heading, rows)
    return all(row[-1] >= 2 for row in rows)


def stream() -> bool:
    """By hand, the run is the deployment's own script, which starts as quickly as any peer on a phone."""
    rows = []
    for link, speed in LINKS.items():
        with scratch() as folder, phones(PhoneSpec(link=speed)):
            inputs = folder / "inputs"
            inputs.mkdir()
            random = np.random.default_rng(0)
            with open(folder / "all", "wb") as together:
                for number in range(STREAMED):
                    picture = random.integers(0, 256, (1, 224, 224, 3), np.uint8)
                    np.save(inputs / f"{number}.npy", picture)
                    together.write(picture.data)
            (deployment,) = edge("deploy", corpus_model(SMALL_MODEL), *CPU, "--json").json["deployments"]
            link_s = timed("adb", "push", "-Z", folder / "all", "/data/local/tmp/").wall_s
            inference_s = deployment["latency_ms"]["median"] * STREAMED / 1e3
            runs = []
            for _ in range(3):
                runs.append(edge("run", SMALL_MODEL, "--inputs", inputs, "--out", folder / "out"))
                shutil.rmtree(folder / "out")
            ours_s = median_wall_s(runs)
            each_s = [push_run_pull(deployment["script"], inputs / f"{n}.npy") for n in range(BY_HAND)]
        by_hand_s, limit_s = statistics.median(each_s) * STREAMED, max(link_s, inference_s)
        rows.append(
            (link, ours_s, link_s, inference_s, 100 * limit_s / ours_s, by_hand_s, by_hand_s / ours_s)
        )
    heading = ("link", "edge run s", "link s", "inference s", "% of the limit", "by hand s", "times sooner")
    print_table(f"{STREAMED:,} inputs, as a whole command. The targets are 90% and 10x", heading, rows)
    return all(row[4] >= 90 and row[6] >= 10 for row in rows)


def push_run_pull(script: str, file: Path) -> float:
    there = "/data/local/tmp"
    steps = (
        ("push", file, f"{there}/x.npy"),
        ("shell", script, f"{there}/x.npy", there),
        ("pull", f"{there}/x.npz", file.parents[1]),
    )
    return sum(timed("adb", *step).wall_s for step in steps)


def start() -> bool:
    bare = "import typer\ndef main(): pass\ntyper.run(main)"
    with scratch(), phones():
        contenders = {
            "edge --help": lambda: edge("--help"),
            "a bare typer program": lambda: timed(sys.executable, "-c", bare),
            "edge devices": lambda: edge("devices"),
            "one that imports adbutils": lambda: timed(sys.executable, "-c", f"import adbutils\n{bare}"),
        }
        times_ms = {
            name: 1e3 * median_wall_s(runs) for name, runs in in_turns(4 * ROUNDS, contenders).items()
        }
    print_table("Start-up. The targets are within 20 ms and 50 ms", ("", "ms"), list(times_ms.items()))
    help_ms, bare_ms, devices_ms, adbutils_ms = times_ms.values()
    return help_ms <= bare_ms + 20 and devices_ms <= adbutils_ms + 50


def commands() -> bool:
    """Each command on a provisioned phone that has the model, and the same job from Python and pytest."""
    rows = []
    for link, speed in LINKS.items():
        with scratch() as folder, phones(PhoneSpec(link=speed)):
            for model in (corpus_model("vww_96_float"), saved_dense_model(folder, 100)):
                edge("deploy", model, *CPU, "--output", folder / "result.json")
                rows += [
                    (link, model.stat().st_size / 1e6, *row) for row in each_command(model, folder).items()
                ]
    print_table("Whole commands, on cpu with one thread", ("link", "model MB", "", "s"), rows)
    return True


def each_command(model: Path, folder: Path) -> dict[str, float]:
    (port,) = ModelFile.open(model).signature().inputs
    np.save(folder / "x.npy", np.ones(port.shape, port.dtype))
    compare = f"compare({str(model)!r}, backend='cpu').assert_passed()"
    (folder / "test_model.py").write_text(f"def test_model(edge_device):\n    edge_device.{compare}\n")
    (folder / "script.py").write_text("import edgeagent")
    contenders = {
        "deploy --fresh": lambda: edge("deploy", model, *CPU, "--fresh"),
        "compare": lambda: edge("compare", model, *CPU),
        "diagnose": lambda: edge("diagnose", model, *CPU),
        "bench": lambda: edge("bench", model, *CPU),
        "run, one input": lambda: edge(
            "run", model.stem, "--inputs", folder / "x.npy", "--out", folder / "out"
        ),
        "inspect": lambda: edge("inspect", model),
        "status": lambda: edge("status"),
        "doctor": lambda: edge("doctor"),
        "exec": lambda: edge("exec", folder / "script.py"),
        "report": lambda: edge("report", folder / "result.json"),
        "compare from Python": lambda: timed(
            sys.executable, "-c", f"import edgehost\nedgehost.connect().{compare}"
        ),
        "compare from pytest": lambda: timed(BIN / "pytest", "--rootdir", folder, folder / "test_model.py"),
        "adb push": lambda: timed("adb", "push", model, "/data/local/tmp/m"),
        "litert-benchmark": lambda: timed(BIN / "litert-benchmark", "--model", model),
    }
    return {name: median_wall_s(runs) for name, runs in in_turns(3, contenders).items()}


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (transfer, unchanged, stream, start, commands)})
