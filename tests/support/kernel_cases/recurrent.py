"""Operators with state."""

from edgeagent.model.schema import schema
from support.kernel_cases.case import I8, I16, I32, F, recipe, scaled
from support.kernel_cases.layers import weights


def sequence(case, batch, width, dtype=F, may_be_time_major=True):
    """The input, with a time axis if the operator has one."""
    if not hasattr(case.node.options, "timeMajor"):
        return case.data(dtype, (batch, width))
    case.options(timeMajor=may_be_time_major and case.flip())
    steps = case.number(1, 4)
    return case.data(dtype, (steps, batch, width) if case.node.options.timeMajor else (batch, steps, width))


def two_way_outputs(case, may_merge=True):
    case.options(mergeOutputs=may_merge and case.flip())
    for _ in range(1 if case.node.options.mergeOutputs else 2):
        case.result(F)


@recipe("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN")
def rnn(case):
    stored, (batch, width, units) = case.pick(F, I8), case.shape(3, 3)
    case.requantizes_state = stored == I8
    is_two_way = case.node.op.startswith("BI")
    # LiteRT's two-way RNN misreads a time-major input in dynamic range, and a batch-major second input.
    data = sequence(case, batch, width, may_be_time_major=stored == F or not is_two_way)
    for _ in range(1 + is_two_way):
        weights(case, stored, (units, width))
        weights(case, stored, (units, units))
        weights(case, F, (units,))
        case.state(F, (batch, units))
    case.options(fusedActivationFunction=case.number(0, 4), asymmetricQuantizeInputs=case.flip())
    if not is_two_way:
        return case.result(F)
    extra = case.pick(None, "weighed", "input" if case.node.options.timeMajor else None)
    case.like(data, data.shape) if extra else case.omit()
    for _ in range(2):
        weights(case, stored, (units, width)) if extra == "weighed" else case.omit()
    two_way_outputs(case)


@recipe("SVDF")
def svdf(case):
    source, stored = case.pick((F, F), (F, I8), (I8, I8))
    (batch, width, units, memory), rank = case.shape(4, 4), case.number(1, 2)
    case.data(source, (batch, width))
    weights(case, stored, (units * rank, width))
    time = weights(case, I16 if source == I8 else stored, (units * rank, memory))
    if case.flip():
        case.omit()
    elif source == F:
        weights(case, F, (units,))
    else:
        case.given(
            case.values(I32, (units,), -(2**24), 2**24), scaled(time.quantization.scales[0] * 0.004), True
        )
    case.state(
        *(
            (I16, (batch, memory * units * rank), scaled(0.004))
            if source == I8
            else (F, (batch, memory * units * rank))
        )
    )
    case.result(source, case.quantization(source, 10))
    case.options(rank=rank, fusedActivationFunction=1 if source == I8 else case.number(0, 4))
    case.options(asymmetricQuantizeInputs=case.flip())


class Lstm:
    """The choices that both directions of an LSTM share."""

    def __init__(self, case, source, stored):
        self.case, self.stored, self.is_integer = case, stored, source == I8
        case.requantizes_state = source != stored
        self.batch, self.width, self.cells = case.number(1, 3), case.number(1, 6), case.number(4, 8)
        self.is_coupled, self.has_peephole, self.has_projection = case.flip(), case.flip(), case.flip()
        # LiteRT's integer peephole assumes as many outputs as cells.
        is_square = not self.has_projection or (self.is_integer and self.has_peephole)
        self.outputs = self.cells if is_square else case.number(2, 6)
        self.data = sequence(case, self.batch, self.width, source)
        case.options(fusedActivationFunction=4 if self.is_integer else case.pick(4, 4, 1, 3))
        case.options(
            cellClip=case.pick(0, 0.75), projClip=case.pick(0, 0.5), asymmetricQuantizeInputs=case.flip()
        )

    def per_gate(self, add, count=4):
        for gate in range(count):
            self.case.omit() if gate == 0 and self.is_coupled else add()

    def bias(self, size):
        case = self.case
        if not self.is_integer:
            return weights(case, F, (size,))
        case.given(case.values(I32, (size,), -3000, 3000), scaled(1e-4), True)

    def parameters(self):
        case = self.case
        self.per_gate(lambda: weights(case, self.stored, (self.cells, self.width)))
        self.per_gate(lambda: weights(case, self.stored, (self.cells, self.outputs)))
        if self.has_peephole:
            self.per_gate(lambda: weights(case, I16 if self.is_integer else self.stored, (self.cells,)), 3)
        else:
            case.omit(3)
        self.per_gate(lambda: self.bias(self.cells))
        weights(case, self.stored, (self.outputs, self.cells)) if self.has_projection else case.omit()
        self.bias(self.outputs) if self.has_projection and case.flip() else case.omit()

    def states(self, output=None):
        case = self.case
        case.state(I8 if output else F, (self.batch, self.outputs), output)
        memory = scaled(2.0 ** case.number(-13, -9)) if output else None
        case.state(I16 if output else F, (self.batch, self.cells), memory)


def basic_lstm(case):
    batch, width, cells = case.shape(3, 3)
    case.data(F, (batch, width))
    case.state(F, (batch, cells))
    weights(case, F, (4 * cells, width + cells))
    weights(case, F, (4 * cells,))
    case.state(F, (batch, cells))
    for _ in range(4):
        case.result(F)
    case.options(kernelType=schema.LSTMKernelType.BASIC, fusedActivationFunction=4)


@recipe("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def one_way_lstm(case):
    if case.node.op == "LSTM" and case.number(0, 7) == 0:
        return basic_lstm(case)
    source, stored = case.pick((F, F), (F, I8), (I8, I8))
    lstm = Lstm(case, source, stored)
    output = scaled(1 / 128, case.number(-20, 20)) if lstm.is_integer else None
    lstm.parameters()
    lstm.states(output)
    if case.flip():
        lstm.per_gate(lambda: weights(case, I16 if lstm.is_integer else F, (lstm.cells,)))
    else:
        case.omit(4)
    if lstm.is_integer:
        hidden = scaled(1 / 128, case.number(-20, 20)) if lstm.has_projection else output
        scales = [*(scaled(case.real(3e-4, 1e-3)) for _ in range(4)), hidden]
        case.node.intermediates = tuple(
            case.tensor(I8 if one is hidden else I16, (0,), one) for one in scales
        )
    case.result(source, output)


@recipe("BIDIRECTIONAL_SEQUENCE_LSTM")
def two_way_lstm(case):
    lstm = Lstm(case, F, case.pick(F, I8))
    for add in (lstm.parameters, lstm.parameters, lstm.states, lstm.states):
        add()
    extra = case.pick(None, "input", "weighed")
    case.like(lstm.data, lstm.data.shape) if extra else case.omit()
    for _ in range(2):
        if extra == "weighed":
            lstm.per_gate(lambda: weights(case, lstm.stored, (lstm.cells, lstm.width)))
        else:
            case.omit(4)
    # LiteRT's backward pass overwrites the forward one's half of a merged batch-major output.
    two_way_outputs(case, may_merge=case.node.options.timeMajor)
