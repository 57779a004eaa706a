"""Trains shapes.tflite, a small convolutional classifier, on pictures that it draws itself.

    python examples/shapes/train.py

It writes the model, labels.txt and a few pictures beside itself. The input is 32x32 grey, scaled to 0..1.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import save_model

HERE = Path(__file__).parent
LABELS = ("circle", "square", "triangle", "cross")
SIZE = 32
CHANNELS = (1, 16, 32, 32)  # Three 3x3 convolutions of stride 2, then a mean and a dense layer.
STEPS = 1500
BATCH = 32

Layers = list[np.ndarray]  # Weights and biases in turn.


def draw(label: str, random: np.random.Generator) -> np.ndarray:
    paper, ink = random.permutation([random.integers(0, 90), random.integers(165, 256)]).tolist()
    image = Image.new("L", (4 * SIZE, 4 * SIZE), paper)
    pen = ImageDraw.Draw(image)
    x, y, radius = *random.uniform(50, 78, 2), random.uniform(32, 46)
    if label == "circle":
        pen.circle((x, y), radius * 0.9, ink)
    elif label == "cross":
        pen.line((x - radius, y, x + radius, y), ink, 16)
        pen.line((x, y - radius, x, y + radius), ink, 16)
    else:
        pen.regular_polygon((x, y, radius), 4 if label == "square" else 3, random.uniform(-15, 15), ink)
    return np.clip(np.asarray(image.reduce(4)) + random.normal(0, 5, (SIZE, SIZE)), 0, 255).astype(np.uint8)


def make_batch(count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    classes = random.integers(len(LABELS), size=count)
    return np.stack([draw(LABELS[number], random) for number in classes])[..., None] / np.float32(
        255
    ), classes


def forward(layers: Layers, x: np.ndarray) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """The class probabilities, and each convolution's patches and output."""
    kept = []
    for weights, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        windows = sliding_window_view(x, (3, 3), axis=(1, 2))[:, ::2, ::2].transpose(0, 1, 2, 4, 5, 3)
        patches = windows.reshape(*windows.shape[:3], -1)
        x = np.maximum(patches @ weights.reshape(len(weights), -1).T + bias, 0)
        kept.append((patches, x))
    logits = x.mean((1, 2)) @ layers[-2].T + layers[-1]
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True), kept


def gradients(layers: Layers, x: np.ndarray, classes: np.ndarray) -> Layers:
    """Of the mean cross-entropy."""
    probabilities, kept = forward(layers, x)
    error = (probabilities - np.eye(len(LABELS))[classes]) / len(x)
    last = kept[-1][1]
    found = [error.T @ last.mean((1, 2)), error.sum(0)]
    error = (error @ layers[-2])[:, None, None] / (last.shape[1] * last.shape[2])
    for number in reversed(range(len(kept))):
        weights, (patches, output) = layers[2 * number], kept[number]
        error = error * (output > 0)
        found[:0] = (
            np.tensordot(error, patches, ([0, 1, 2],) * 2).reshape(weights.shape),
            error.sum((0, 1, 2)),
        )
        below, reach = np.zeros((kept[number - 1][1] if number else x).shape), 2 * output.shape[1]
        for row, column in np.ndindex(3, 3):
            below[:, row : row + reach : 2, column : column + reach : 2] += error @ weights[:, row, column]
        error = below
    return found


def train(random: np.random.Generator) -> Layers:
    shapes = [(CHANNELS[n + 1], 3, 3, CHANNELS[n]) for n in range(3)] + [(len(LABELS), CHANNELS[-1])]
    layers = []
    for shape in shapes:
        layers += random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape), np.zeros(shape[0])
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(STEPS):
        rate = 0.005 * (1 - step / STEPS) * min((step + 1) / 50, 1)
        found = gradients(layers, *make_batch(BATCH, random))
        for layer, gradient, mean, square in zip(layers, found, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
    return layers


def export(layers: Layers) -> Model:
    graph = Subgraph([Tensor("picture", "float32", (1, SIZE, SIZE, 1))], inputs=(0,))

    def add(op: str, name: str, shape: tuple[int, ...], constants: Layers, options: object) -> None:
        inputs = [len(graph.tensors) - 1]
        for number, array in enumerate(constants):
            stored = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
            inputs.append(
                graph.add_tensor(Tensor(f"{name}/{number}", stored.dtype.name, array.shape, stored.tobytes()))
            )
        graph.outputs = (graph.add_tensor(Tensor(name, "float32", shape)),)
        graph.nodes.append(Node(op, tuple(inputs), graph.outputs, options))

    side = SIZE
    convolution = schema.Conv2DOptionsT(schema.Padding.VALID, 2, 2, schema.ActivationFunctionType.RELU)
    for number, channels in enumerate(CHANNELS[1:]):
        side = (side - 3) // 2 + 1
        add("CONV_2D", f"conv{number}", (1, side, side, channels), layers[2 * number :][:2], convolution)
    add("MEAN", "mean", (1, CHANNELS[-1]), [np.array([1, 2])], schema.ReducerOptionsT())
    add("FULLY_CONNECTED", "logits", (1, len(LABELS)), layers[-2:], schema.FullyConnectedOptionsT())
    add("SOFTMAX", "scores", (1, len(LABELS)), [], schema.SoftmaxOptionsT(1.0))
    return Model([graph], [SignatureDef("serving_default", 0, {"picture": 0}, {"scores": graph.outputs[0]})])


def main() -> None:
    random = np.random.default_rng(0)
    layers = train(random)
    pictures, classes = make_batch(1000, random)
    print(f"Accuracy on 1,000 new pictures: {(forward(layers, pictures)[0].argmax(1) == classes).mean():.1%}")
    save_model(export(layers), HERE / "shapes.tflite")
    (HERE / "labels.txt").write_text("\n".join([*LABELS, ""]))
    (HERE / "pictures").mkdir(exist_ok=True)
    for label in LABELS:
        Image.fromarray(draw(label, random)).save(HERE / "pictures" / f"{label}.png")


if __name__ == "__main__":
    main()
