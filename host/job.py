"""A model with its inputs and options: what deploy, compare, diagnose and bench all start from."""

import hashlib
import os
import pickle
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import edgeagent
import edgehost
from edgeagent.model.file import ModelFile, Signature
from edgeagent.model.graph import Model
from edgeagent.plan import Config, Part, Plan
from edgehost import savedmodel
from edgehost.backends import backend_names, chosen_cores, thread_counts
from edgehost.options import BACKENDS, BUDGET, DEPLOY, TIMING, Options, PathLike
from edgehost.results import Result, Verdict

if TYPE_CHECKING:
    from edgehost.inputs import Samples


def open_model(path: PathLike, signature: str | None = None) -> ModelFile:
    """A .tflite file, or a SavedModel, which is converted once."""
    if savedmodel.is_savedmodel(path) or Path(path).suffix in (".keras", ".h5"):  # It refuses these by name.
        model = ModelFile.open(savedmodel.converted(path, signature))
        model.label = str(path)
        return model
    return ModelFile.open(path)


@dataclass
class Job:
    name: str  # The model's file name, as results show it.
    model: ModelFile
    signature: Signature
    options: Options

    @classmethod
    def load(cls, path: PathLike, options: Options) -> Job:
        """Raises InputError for a mistyped backend or a file that is no model, before any device is touched."""
        backend_names(options)
        thread_counts(options)
        chosen_cores(options)
        model = open_model(path, options.signature)
        model.check_whole()
        return cls(Path(os.path.abspath(path)).name, model, model.signature(options.signature), options)

    @cached_property
    def graph(self) -> Model:
        """Shared, so not to be edited: `model.read()` gives a copy that may be."""
        from edgeagent.model.cut import shared_model

        return shared_model(self.model)

    @cached_property
    def samples(self) -> Samples:
        """The inputs to check and time with: the user's, or synthetic ones."""
        from edgehost.inputs import samples_for

        return samples_for(self)

    @property
    def input_notes(self) -> list[str]:
        """What the user should know of how the inputs were read."""
        return [] if self.options.inputs is None else self.samples.notes

    @cached_property
    def conditions(self) -> str:
        """A hash of all on the host that a verdict depends on: the model, inputs, limits and edge's own code."""
        digest = hashlib.sha256(self.model.sha256.encode())
        if self.options.inputs is not None:
            digest.update(self.samples.digest.encode())
        for known in fields(Options):
            if known.metadata["group"] not in (BACKENDS, DEPLOY, BUDGET, TIMING) and known.name not in (
                "inputs",
                "preprocess",
                "fresh",
            ):
                value = getattr(self.options, known.name)
                is_path = isinstance(value, str | os.PathLike) and os.path.exists(value)
                digest.update(_content_hash(Path(value), "*") if is_path else pickle.dumps(value))
        digest.update(_code_hash())
        return digest.hexdigest()

    def plan(self, config: Config) -> Plan:
        return Plan(
            self.model.sha256, (Part(config),), self.options.signature, cores=chosen_cores(self.options)
        )

    def result(self, device: str, config: Config, verdict: Verdict, reason: str | None = None) -> Result:
        """A result with the columns that say what was tried."""
        return Result(
            model=self.name,
            device=device,
            backend=config.backend,
            threads=config.threads,
            verdict=verdict,
            reason=reason,
            total_nodes=self.model.node_count,
            model_sha256=self.model.sha256,
            signature=self.signature.key,
            inputs="synthetic" if self.options.inputs is None else self.samples.origin,
            options=config.options or None,
        )


@cache
def _code_hash() -> bytes:
    return b"".join(_content_hash(Path(package.__path__[0]), "*.py") for package in (edgeagent, edgehost))


def _content_hash(path: Path, pattern: str) -> bytes:
    """Of a file, or of a folder's files that match the pattern."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob(pattern)) if path.is_dir() else [path]:
        if file.is_file():
            with open(file, "rb") as content:
                digest.update(os.fsencode(file.name) + hashlib.file_digest(content, "sha256").digest())
    return digest.digest()
