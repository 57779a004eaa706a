"""What a backend took of a model, read from the execution plans that will run."""

from edgeagent.delegates import tflite
from edgeagent.delegates.base import Evidence
from edgeagent.delegates.gpu_driver import opencl_driver, opengl_driver
from edgeagent.delegates.litert.compiled import Compiled
from edgeagent.delegates.log import parse_refusals, summarize
from edgeagent.errors import Unsupported
from edgeagent.plan import Config

XNNPACK = "TfLiteXNNPackDelegate"

_CPU_DELEGATES = (XNNPACK, "YNNPackDelegate")
_GPU_APIS = {
    "LITERT_CL": "OpenCL",
    "LITERT_OPENGL": "OpenGL",
    "LITERT_WEBGPU": "WebGPU",
    "LITERT_VULKAN": "Vulkan",
    "LITERT_METAL": "Metal",
}


def gather_evidence(compiled: Compiled, config: Config, node_counts: list[int], subgraph: int) -> Evidence:
    """Raises `Unsupported` if an accelerator has no part in running `subgraph`."""
    total = sum(node_counts)
    evidence = Evidence(total, total, list(range(node_counts[0])), runtime=compiled.runtime.name)
    evidence.cache = compiled.cache_status
    if config.kind == "builtin":
        return evidence
    plans = [compiled.graph.steps(number) for number in range(len(node_counts))]
    partitions = [own_partitions(plan, config) for plan in plans]
    taken = [sorted(node for step in steps for node in step.replaced_nodes) for steps in partitions]
    evidence.delegated_nodes, evidence.nodes = sum(map(len, taken)), taken[0]
    if not config.is_accelerator:
        return evidence
    evidence.refusals = parse_refusals(compiled.log.text)
    used = [step for number in tflite.reachable_subgraphs(plans, subgraph) for step in partitions[number]]
    if not used:
        reason = summarize(evidence.refusals or compiled.log.errors())
        raise Unsupported(f"The {config.kind.upper()} took none of the model's nodes. {reason}".strip())
    if config.kind == "npu":
        # Its compiler rewrites the graph, so the plan's node numbers are not the file's.
        is_whole = all(len(plan) == len(steps) for plan, steps in zip(plans, partitions, strict=True))
        evidence.delegated_nodes = total if is_whole else None
        evidence.nodes = list(range(node_counts[0])) if is_whole else None
        return evidence
    evidence.api = _GPU_APIS.get(used[0].name, used[0].name)
    if (asked := config.options.get("api")) and asked != evidence.api.lower():
        raise Unsupported(f"LiteRT's GPU library here runs on {evidence.api}, not on {asked}.")
    evidence.driver = _driver(compiled, evidence.api)
    return evidence


def own_partitions(plan: list[tflite.Step], config: Config) -> list[tflite.Step]:
    """The steps of this backend's own delegate. An accelerator leaves other nodes to XNNPACK."""
    delegated = (step for step in plan if step.registration.builtin_code == tflite.DELEGATE)
    return [step for step in delegated if (step.name not in _CPU_DELEGATES) == config.is_accelerator]


def _driver(compiled: Compiled, gpu_api: str) -> str:
    if ask := {"OpenCL": opencl_driver, "OpenGL": opengl_driver}.get(gpu_api):
        return ask()
    return compiled.runtime.adapter
