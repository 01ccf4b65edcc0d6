"""Converts seeded Keras networks and TensorFlow functions to TFLite files in a folder."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

_RANDOM = np.random.default_rng(0)


def _normal(*shape: int) -> Any:
    return _RANDOM.standard_normal(shape, np.float32)


def _application(name: str, side: int) -> Any:
    make = getattr(keras.applications, name)
    model = make(weights=None, input_shape=(side, side, 3), classifier_activation=None)
    # Fresh statistics make the signal vanish, and then any answer would pass.
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    model(_normal(4, side, side, 3), training=True)
    for norm in norms:
        norm.moving_variance.assign_add(keras.ops.mean(norm.moving_variance))
    return model


def _chain(shape: tuple[int, ...], *steps: Callable[[], Any]) -> Any:
    return keras.Sequential([keras.Input(shape, batch_size=1), *[step() for step in steps]])


def _segmenter() -> Any:
    image = keras.Input((32, 32, 3), batch_size=1)
    near = layers.Conv2D(8, 3, padding="same", activation="relu")(image)
    x = layers.SeparableConv2D(16, 3, dilation_rate=2, padding="same")(layers.MaxPool2D()(near))
    x = layers.Conv2DTranspose(8, 3, 2, padding="same")(layers.PReLU(shared_axes=[1, 2])(x))
    x = layers.AveragePooling2D(3, 2, padding="same")(layers.Concatenate()([x, near]))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.LeakyReLU()(x))
    return keras.Model(image, layers.Conv2D(4, 1, activation="sigmoid")(layers.UpSampling2D()(x)))


def _transformer() -> Any:
    tokens = keras.Input((16,), batch_size=1, dtype="int32")
    x = layers.Embedding(100, 64)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(64)(layers.Dense(128, activation="gelu")(x)))
    return keras.Model(tokens, layers.Dense(3, activation="tanh")(x[:, 0]))


def _spectrogram() -> Any:
    def mel(wave: Any) -> Any:
        magnitudes = tf.abs(tf.signal.stft(wave, 240, 80, 256))
        return tf.math.log(magnitudes @ tf.signal.linear_to_mel_weight_matrix(20, 129, 8000) + 0.1)

    return _chain((1600,), partial(layers.Lambda, mel), partial(layers.Conv1D, 8, 3))


NETWORKS: dict[str, Callable[[], Any]] = {
    "mobilenet_v2": partial(_application, "MobileNetV2", 96),
    "mobilenet_v3": partial(_application, "MobileNetV3Small", 96),
    "efficientnet": partial(_application, "EfficientNetB0", 96),
    "segmenter": _segmenter,
    "transformer": _transformer,
    "spectrogram": _spectrogram,
    "recurrent": lambda: _chain(
        (12, 8),
        lambda: layers.Bidirectional(layers.LSTM(16, return_sequences=True)),
        partial(layers.GRU, 8),
    ),
}

FORMS = ("float32", "float16", "dynamic", "int8")


def convert(model: Any, form: str) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if form != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form == "int8":
        [port] = model.inputs
        samples = [2 * _normal(1, *port.shape[1:]) for _ in range(8)]
        if port.dtype != "float32":
            samples = [np.abs(sample).astype(port.dtype) for sample in samples]
        converter.representative_dataset = lambda: ([sample] for sample in samples)
    return bytes(converter.convert())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, make in NETWORKS.items():
        keras.utils.set_random_seed(0)
        model = make()
        # The converter cannot calibrate a loop.
        for form in FORMS[: -1 if name == "recurrent" else None]:
            (folder / f"{name}_{form}.tflite").write_bytes(convert(model, form))


if __name__ == "__main__":
    main()
