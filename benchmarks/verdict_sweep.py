"""The verdict on every corpus model, on the CPU and on the GPU in both precisions.

    EDGE_CORPUS=... python benchmarks/verdict_sweep.py [--device SERIAL] [--seed N] [MODEL...]

Exits 1 if a known fault passes, a sound model is called wrong, or a real model is inconclusive. The known faults
are those of LiteRT 2.2.0's GPU delegate on SwiftShader: run it with `edge emulator run --`.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import edgehost

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import corpus
from support.faults import REAL_FAULTS


def is_expected(name: str, result: edgehost.Result, is_real: bool) -> bool:
    if name in REAL_FAULTS and result.backend != "cpu":
        return result.verdict in ("wrong", "crash")
    if result.verdict == "inconclusive":
        return not is_real or name not in corpus.stems(runs=True)
    return result.verdict in ("pass", "unsupported") or (result.verdict, result.backend) == (
        "imprecise",
        "gpu:fp16",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=corpus.stems(), help="names of corpus models")
    parser.add_argument("--device")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if corpus.ROOT is None:
        parser.error(corpus.MISSING)
    real = {Path(row["path"]).stem for row in corpus.table("MANIFEST.tsv") if row["kind"] == "real"}
    verdicts, surprises = Counter[tuple[str, str]](), 0
    with edgehost.connect(arguments.device) as device:
        for name in arguments.models:
            started = time.monotonic()
            try:
                report = device.compare(
                    corpus.model(name), backend="cpu,gpu", seed=arguments.seed, fresh=True
                )
            except edgehost.InputError as error:
                print(f"{name}: {error}")
                continue
            print(f"{name} ({time.monotonic() - started:.1f} s)")
            for result in report.results:
                verdicts[result.backend, result.verdict] += 1
                is_surprise = not is_expected(name, result, name in real)
                surprises += is_surprise
                error = (result.error or {}).get("relative_l2") or 0
                reason = (result.reason or "").partition("\n")[0]
                print(
                    f"  {'!' if is_surprise else ' '} {result.backend:8} {result.verdict:12} {error:<8.2g} {reason}"
                )
            sys.stdout.flush()
    for (backend, verdict), count in sorted(verdicts.items()):
        print(f"{backend:8} {verdict:12} {count}")
    print(f"{surprises} unexpected verdicts, marked with !")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main())
