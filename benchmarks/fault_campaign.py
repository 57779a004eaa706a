"""How many planted faults `diagnose` catches, and traces to the right node.

    EDGE_CORPUS=... python benchmarks/fault_campaign.py [--each N] [--seed N] [--gpu PRECISION] [MODEL...]

The faults are zeros, swapped channels, a 10% scale error and a zero point wrong by 3, one at a time, in random
nodes. The stand-in accelerator computes on LiteRT's builtin kernels or, with --gpu, on the real GPU delegate,
where channels cannot be swapped.
Exits 1 if a target is missed.
"""

import argparse
import sys
from pathlib import Path

import edgehost

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import corpus
from support.campaign import campaign

MODELS = (
    "pretrainedResnet", "vww_96_float", "face_detection_short_range", "face_landmark",
    "mobilenet_v1_0.25_224_1_metadata_1", "pretrainedResnet_quant", "vww_96_int8", "kws_ref_model", "ad01_int8",
    "mobilenet_v1_0.25_128_quant", "mobilenet_v2_1.0_224_quant", "coco_ssd_mobilenet_v1_1.0_quant_2018_06_29",
)  # fmt: skip
MIN_CAUGHT, MIN_TRACED = 0.99, 0.95


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, help="names of corpus models")
    parser.add_argument("--each", type=int, default=26, help="faults to a model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gpu", choices=["fp32", "fp16"])
    arguments = parser.parse_args()
    if corpus.ROOT is None:
        parser.error(corpus.MISSING)
    backend, base = f"gpu:{arguments.gpu or 'fp32'}", None if arguments.gpu else "builtin"
    outcomes, alarms = [], 0
    with edgehost.connect("local") as device:
        for name in arguments.models:
            clean, *found = campaign(
                device, corpus.model(name), arguments.each, arguments.seed, backend, base
            )
            alarms += clean.verdict not in ("pass", "imprecise" if arguments.gpu == "fp16" else "pass")
            outcomes += found
            caught, traced = sum(each.is_caught for each in found), sum(each.is_traced for each in found)
            print(f"{name}: {clean.verdict} when clean; of {len(found)}, {caught} caught and {traced} traced")
            for outcome in found:
                if not outcome.is_traced or outcome.trials > outcome.allowed_trials:
                    print(f"    {outcome}")
            sys.stdout.flush()
    caught, traced = sum(each.is_caught for each in outcomes), sum(each.is_traced for each in outcomes)
    slow = sum(each.trials > each.allowed_trials for each in outcomes)
    print(
        f"{len(outcomes)} faults: {caught} caught, {traced} traced; {alarms} false alarms; {slow} over the trial limit"
    )
    return int(
        caught < MIN_CAUGHT * len(outcomes) or traced < MIN_TRACED * len(outcomes) or bool(alarms or slow)
    )


if __name__ == "__main__":
    sys.exit(main())
