"""Usage: keras_models.py FOLDER IMAGE_SIZE NAME...  Exports seeded Keras models, and records their answers.

A name may end in `_fixed` for a batch size of 1. With TF_USE_LEGACY_KERAS=1 the models are Keras 2's.
"""

import sys

import numpy as np
import samples
import tensorflow as tf

keras = tf.keras
layers = keras.layers
APPLICATIONS = {
    "mobilenet_v2": "MobileNetV2",
    "mobilenet_v3": "MobileNetV3Small",
    "efficientnet": "EfficientNetB0",
    "resnet50": "ResNet50",
}


def transformer(size):
    tokens = keras.Input((size,), dtype="int32")
    x = layers.Embedding(100, 128, mask_zero=True)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32, dropout=0.1)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(128)(layers.Dense(512, activation="gelu")(x)))
    return keras.Model(tokens, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))


def lstm(size):
    steps = keras.Input((size, 32))
    x = layers.LSTM(128)(layers.LSTM(128, return_sequences=True)(steps))
    return keras.Model(steps, layers.Dense(10)(x))


def recurrent(_):
    """Masks, both directions and a dynamic length."""
    tokens = keras.Input((None,), dtype="int32")
    x = layers.Embedding(4, 6, mask_zero=True)(tokens)
    x = layers.Bidirectional(layers.GRU(5, return_sequences=True))(x)
    return keras.Model(tokens, [layers.SimpleRNN(4)(x), layers.TimeDistributed(layers.Dense(2))(x)])


def attention(_):
    steps = keras.Input((None, 8))
    x = layers.MultiHeadAttention(2, 4)(steps, steps, use_causal_mask=True)
    return keras.Model(steps, [x, layers.Attention()([x, steps]), layers.AdditiveAttention()([x, steps])])


def mixed_precision(_):
    image = keras.Input((8, 8, 3))
    x = layers.Conv2D(4, 3, dtype="mixed_float16")(image)
    x = layers.ReLU(dtype="mixed_float16")(layers.BatchNormalization(dtype="mixed_float16")(x))
    return keras.Model(image, layers.Dense(4)(layers.Flatten()(x)))


def assorted(_):
    """Each layer as an output of its own."""
    image = keras.Input((8, 8, 4))
    steps = layers.Reshape((16, 16))(image)
    volume = layers.Reshape((4, 4, 4, 4))(image)
    on_images = [
        layers.Conv2D(6, 3, groups=2, strides=2, padding="same", activation="selu"),
        layers.Conv2DTranspose(3, 3, strides=2, padding="same", activation="relu"),
        layers.SeparableConv2D(3, 3, dilation_rate=2, depth_multiplier=2, activation="softplus"),
        layers.UpSampling2D(), layers.UpSampling2D(interpolation="bilinear"), layers.Cropping2D(1),
        layers.GroupNormalization(2), layers.UnitNormalization(), layers.PReLU(shared_axes=[1, 2]),
        layers.LeakyReLU(), layers.ELU(0.5), layers.ReLU(4.0, 0.1, 0.5), layers.Softmax(axis=1),
        layers.Resizing(5, 11), layers.CenterCrop(4, 4), layers.RandomFlip(), layers.GlobalMaxPooling2D(),
        layers.Permute((3, 1, 2)), layers.Flatten(), layers.Normalization(mean=1.0, variance=2.0),
        *map(layers.Activation, ["mish", "softsign", "hard_sigmoid", "swish", "exponential"]),
    ]  # fmt: skip
    on_steps = [
        layers.Conv1D(3, 3, dilation_rate=2, padding="causal", activation="relu"),
        layers.Conv1DTranspose(3, 3, strides=2), layers.SeparableConv1D(3, 3), layers.MaxPooling1D(),
        layers.UpSampling1D(), layers.Dense(3, activation="relu"), layers.LayerNormalization(epsilon=1e-12),
    ]  # fmt: skip
    on_volumes = [
        layers.Conv3D(2, 2, activation="relu"), layers.Conv3DTranspose(2, 2, strides=2),
        layers.MaxPooling3D(), layers.AveragePooling3D(3, 2, "same"),
    ]  # fmt: skip
    pairs = (image, on_images), (steps, on_steps), (volume, on_volumes)
    outputs = [layer(source) for source, group in pairs for layer in group]
    return keras.Model(image, [*outputs, layers.ConvLSTM1D(2, 2)(image), layers.Dot(2)([steps, steps])])


def seed_weights(model, spec):
    """Fresh weights have zero biases and unit statistics, which hide mistakes and let deep outputs die out."""
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if np.ptp(weight.numpy()) == 0:
            weight.assign(weight + random.normal(0, 0.1, weight.shape).astype(np.float32))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(samples.random_input(spec, 8, random), training=True)
    for norm in norms:
        # A channel that hardly varied in so small a batch would magnify rounding errors.
        norm.moving_variance.assign(norm.moving_variance + 0.1 * np.mean(norm.moving_variance))


def export(folder, size, name):
    keras.utils.set_random_seed(0)
    kind = name.removesuffix("_fixed")
    if kind in APPLICATIONS:
        build = getattr(keras.applications, APPLICATIONS[kind])
        model = build(weights=None, input_shape=(size, size, 3), classifier_activation=None)
    else:
        model = globals()[kind](size)
    shape, dtype = model.inputs[0].shape[1:], model.inputs[0].dtype
    seed_weights(model, tf.TensorSpec((None, *shape), dtype))
    spec = tf.TensorSpec((None if kind == name else 1, *shape), dtype, "x")
    archive = keras.export.ExportArchive()
    archive.track(model)
    serve = tf.function(lambda x: model(x, training=False))
    serve.get_concrete_function(spec)
    archive.add_endpoint("serve", serve)
    archive.write_out(f"{folder}/{name}")
    samples.record(f"{folder}/{name}", samples.call(serve.get_concrete_function(spec), [spec], (1, 3)))


if __name__ == "__main__":
    for model_name in sys.argv[3:]:
        export(sys.argv[1], int(sys.argv[2]), model_name)
