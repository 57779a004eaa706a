"""Rewrites that leave fewer operators, in the forms that delegates take."""

from edgehost.savedmodel.fusion.epilogues import fuse_epilogues
from edgehost.savedmodel.fusion.patterns import replace_patterns
from edgehost.savedmodel.fusion.prologues import fuse_prologues
from edgehost.savedmodel.ir.graph import Graph
from edgehost.savedmodel.ir.prune import prune


def fuse(root: Graph) -> None:
    for graph in list(root.walk()):
        replace_patterns(graph)
        prune(graph)
        fuse_epilogues(graph)
        fuse_prologues(graph)
        prune(graph)
