"""What flows between nodes besides tensors."""

from dataclasses import dataclass, field

from edgehost.savedmodel.ir.dims import Dim
from edgehost.savedmodel.ir.graph import Value


@dataclass(eq=False)
class Resource:
    name: str
    # Why it cannot be used; empty once it is loaded.
    problem: str = field(
        default="neither variables/variables.index nor an initialiser gives it a value", kw_only=True
    )


@dataclass(eq=False)
class Variable(Resource):
    sizes: tuple[int, ...] | None = None  # As declared; -1 for an axis that an assignment may change.
    is_reference: bool = False  # TensorFlow 1's kind, which any operator may read.
    is_written: bool = False  # By a signature. Other variables are frozen into constants.
    initial: Value | None = None


@dataclass(eq=False)
class Table(Resource):
    keys: Value
    values: Value


@dataclass(frozen=True)
class TensorList:
    """Held as one tensor whose first axis counts the items. Until an item shows their shape, there is none."""

    dtype: str
    stacked: Value | None
    reserved: Dim = 0
    declared_sizes: tuple[Dim | None, ...] | None = None  # Of an item.
    grows: bool = False

    @property
    def length(self) -> Dim:
        return self.reserved if self.stacked is None else self.stacked.shape[0]


@dataclass(frozen=True)
class Unusable:
    """Stands for a result that could not be converted, which matters only if something uses it."""

    reason: str


Traced = Value | Resource | TensorList | Unusable
