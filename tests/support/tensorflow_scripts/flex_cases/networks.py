"""Layers, images, boxes and random numbers."""

import numpy as np

from flex_cases.makers import (
    F16,
    F32,
    F64,
    HALF_OVERLAP,
    I64,
    boxes,
    floats,
    images,
    ints,
    op,
)

NETWORKS = {
    "Conv2D": lambda: [
        op("Conv2D", images(dtype=F64), floats(3, 2, 4, 5, dtype=F64), strides=[1, 2, 1, 1], padding="SAME"),
        op("Conv2D", images(dtype=F16) / 9, floats(1, 1, 4, 5, dtype=F16), strides=[1] * 4, padding="VALID"),
        op("Conv2D", images(), floats(2, 2, 2, 6), strides=[1] * 4, padding="VALID", dilations=[1, 2, 3, 1]),
        op(
            "Conv2D",
            ints(1, 4, 4, 2),
            ints(3, 3, 2, 2),
            strides=[1] * 4,
            padding="EXPLICIT",
            explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0],
        ),
    ],
    "convolutions": lambda: [
        op("Conv3D", floats(1, 4, 5, 4, 2), floats(2, 3, 2, 2, 3), strides=[1, 1, 2, 1, 1], padding="SAME"),
        op("DepthwiseConv2dNative", images(), floats(3, 2, 4, 2), strides=[1, 2, 2, 1], padding="SAME"),
        op(
            "Conv2DBackpropInput",
            [2, 13, 8, 3],
            floats(3, 2, 3, 4),
            images(),
            strides=[1, 2, 1, 1],
            padding="SAME",
        ),
        op(
            "Conv3DBackpropInputV2",
            [1, 4, 4, 4, 3],
            floats(2, 2, 2, 3, 2),
            floats(1, 2, 2, 2, 2),
            strides=[1, 2, 2, 2, 1],
            padding="VALID",
        ),
    ],
    "BiasAdd": lambda: [
        op("BiasAdd", ints(2, 3), ints(3)),
        op("BiasAdd", images("NCHW"), floats(4), data_format="NCHW"),
    ],
    **{
        name: lambda name=name: [
            op(name, images(), ksize=[1, *size, 1], strides=[1, 2, 1, 1], padding=padding)
            for size, padding in (((3, 2), "SAME"), ((6, 7), "VALID"))
        ]
        for name in ("MaxPool", "AvgPool")
    },
    **{
        name: lambda name=name: [
            op(name, floats(2, 4, 5, 4, 3), ksize=[1, 2, 3, 2, 1], strides=[1, 2, 1, 3, 1], padding=padding)
            for padding in ("SAME", "VALID")
        ]
        for name in ("MaxPool3D", "AvgPool3D")
    },
    "other_pooling": lambda: [
        op("MaxPool", images(), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
        op(
            "MaxPool",
            images(),
            ksize=[1, 3, 3, 1],
            strides=[1] * 4,
            padding="EXPLICIT",
            explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0],
        ),
    ],
    "ExtractImagePatches": lambda: [
        op(
            "ExtractImagePatches",
            images(),
            ksizes=[1, 2, 3, 1],
            strides=[1, 2, 1, 1],
            rates=[1, 1, 2, 1],
            padding=padding,
        )
        for padding in ("SAME", "VALID")
    ],
    **{
        name: lambda name=name: [
            op(
                name,
                images(order),
                floats(4),
                floats(4),
                floats(4),
                floats(4) ** 2,
                data_format=order,
                **options,
            )[:3]
            for order, options in (
                ("NHWC", {"is_training": False}),
                ("NCHW", {}),
                ("NHWC", {"exponential_avg_factor": 0.25}),
            )
        ]
        for name in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
    },
    "LRN": lambda: [op("LRN", images()), op("LRN", images(), depth_radius=1, bias=2, alpha=0.1, beta=0.75)],
    **{
        name: lambda name=name: [
            op(name, ints(1, 5, 4, 2, low=0, dtype=np.uint8), [7, 3], **options)
            for options in ({}, {"align_corners": True}, {"half_pixel_centers": True})
        ]
        for name in ("ResizeBilinear", "ResizeNearestNeighbor")
    },
    "CropAndResize": lambda: [
        op("CropAndResize", images(), boxes(4), [0, 1, 1, 0], [3, 5]),
        op(
            "CropAndResize",
            ints(1, 5, 5, 1),
            boxes(3)[:, ::-1],
            [0] * 3,
            [1, 4],
            method="nearest",
            extrapolation_value=7,
        ),
    ],
    "suppression": lambda: [
        op("NonMaxSuppressionV2", boxes(20), floats(20), 9, 0.3),
        op("NonMaxSuppressionV2", HALF_OVERLAP, [2.0, 1.0], 2, 0.5),
        op("NonMaxSuppressionV3", boxes(20), floats(20), 9, 0.3, 0.0),
        op("NonMaxSuppressionV4", boxes(20), floats(20), 15, 0.3, 0.0, pad_to_max_output_size=True),
        *(op("NonMaxSuppressionV5", boxes(20), floats(20) ** 2, 9, 0.3, 0.1, sigma) for sigma in (0.0, 0.5)),
    ],
    "CombinedNonMaxSuppression": lambda: [
        op("CombinedNonMaxSuppression", boxes(2, 15, 1), floats(2, 15, 3), 4, 10, 0.3, 0.5),
        op(
            "CombinedNonMaxSuppression",
            boxes(1, 15, 3),
            floats(1, 15, 3),
            2,
            20,
            0.3,
            0.0,
            pad_per_class=True,
            clip_boxes=False,
        ),
        op("CombinedNonMaxSuppression", HALF_OVERLAP[None, :, None], F32([[[2], [1]]]), 2, 2, 0.5, 0.0),
    ],
    "random": lambda: [
        op("RandomUniform", [2, 5], dtype=F32, seed=2**40, seed2=7),
        op("RandomStandardNormal", [7], dtype=F32, seed=1, seed2=2),
        op("RandomUniformInt", [9], -5, 20, seed=3),
        op("RandomUniformInt", [5], I64(-5), I64(2**40), seed=3),
        op("Multinomial", floats(1, 6), 9, seed=4, seed2=5),
    ],
}
