"""Lists, resources, examples, sparse and ragged tensors, and strings."""

import numpy as np
import tensorflow as tf

from flex_cases.makers import (
    ANY_SHAPE,
    EDGES,
    F32,
    I32,
    I64,
    PLACES,
    SEGMENTS,
    TEXTS,
    each,
    floats,
    generator,
    ints,
    longs,
    op,
    waves,
)


def tensor_lists():
    kind = {"element_dtype": F32}
    sparse = op("TensorListSetItem", op("TensorListReserve", [-1], 3, **kind), 1, floats(2))
    grown = op("TensorListSetItem", sparse, 4, floats(2), resize_if_index_out_of_bounds=True)
    pushed = op("TensorListPushBack", op("EmptyTensorList", ANY_SHAPE, -1, **kind), floats(2))
    popped, last = op("TensorListPopBack", op("TensorListPushBack", pushed, floats(3)), ANY_SHAPE, **kind)
    whole = op("TensorListFromTensor", floats(4, 2), [2])
    lists = [
        *(sparse, grown, popped, op("Identity", whole), op("TensorListReserve", [2], 0, **kind)),
        *(op("TensorListResize", whole, size) for size in (2, 6)),
        op("TensorListScatter", floats(2, 2), [3, 0], [2]),
        op("TensorListScatterV2", floats(2, 2), [1, 0], [2], 4),
        op("TensorListScatterIntoExistingList", whole, floats(2, 2), [4, 0]),
    ]
    split = op("TensorListSplit", floats(5, 2), [-1, 2], longs(2, 0, 3))
    return [
        last,
        [op("TensorListStack", found, ANY_SHAPE, **kind) for found in lists],
        [
            [op("TensorListLength", found), op("TensorListElementShape", found, shape_type=I32)]
            for found in lists
        ],
        [op("TensorListGetItem", sparse, index, ANY_SHAPE, **kind) for index in (0, 1)],
        op("TensorListGather", grown, [4, 0, 1], [2], **kind),
        [op("TensorListConcatV2", found, ANY_SHAPE, longs(), **kind) for found in (split, whole)],
        op("TensorListConcatV2", op("TensorListResize", split, 4), [-1, 2], longs(2, 0, 3, 2), **kind),
    ]


def tensor_arrays():
    handle, flow = op(
        "TensorArrayV3", 2, dtype=F32, element_shape=[2], dynamic_size=True, clear_after_read=False
    )
    flow = op(
        "TensorArrayScatterV3",
        handle,
        [3, 0],
        floats(2, 2),
        op("TensorArrayWriteV3", handle, 1, floats(2), flow),
    )
    return [
        op("TensorArraySizeV3", handle, flow),
        op("TensorArrayReadV3", handle, 3, flow, dtype=F32),
        op("TensorArrayGatherV3", handle, [0, 1, 2], flow, dtype=F32),
    ]


def variables():
    handle = op("VarHandleOp", dtype=F32, shape=[3, 2], shared_name="weights")
    for name in ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"):
        op(name, handle, floats(3, 2))
    return [op("ReadVariableOp", handle, dtype=F32), op("ResourceGather", handle, [2, 0], dtype=F32)]


def tables():
    results = []
    for kind, fill in (
        ("HashTableV2", "InitializeTableV2"),
        ("HashTableV2", "LookupTableImportV2"),
        ("MutableHashTableV2", "LookupTableInsertV2"),
    ):
        handle = op(kind, key_dtype=tf.string, value_dtype=I64, shared_name=fill)
        op(fill, handle, TEXTS[:3], ints(3, dtype=I64))
        results += [op("LookupTableFindV2", handle, TEXTS[None], I64(-1)), op("LookupTableSizeV2", handle)]
    return results


def example(**features):
    message = tf.train.Example()
    for name, values in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(message.features.feature[name], kind).value.extend(values)
    return message.SerializeToString()


EXAMPLES = [
    example(x=[1.5, -2.0], ids=[-1, 2**40, 3], words=[b"a", b""]),
    example(),
    example(ids=[7], tags=[5, 6], x=[0.0, 4.0]),
]


def parsing(serialized):
    return op(
        "ParseExampleV2",
        serialized,
        TEXTS[:0],
        [b"words", b"absent"],
        [b"x", b"ids"],
        [b"tags"],
        [F32([8, 9]), I64(-7)],
        num_sparse=2,
        sparse_types=[tf.string, F32],
        ragged_value_types=[I64],
        ragged_split_types=[I32],
        dense_shapes=[[2], [None]],
    )


DAMAGED = np.array([b"a\xffb\xe2\x82", b"\xf0\x9f\x98\x80\xed\xa0\x80\x01"], object)
STRUCTURES = {
    "tensor_lists": tensor_lists,
    "tensor_arrays": tensor_arrays,
    "variables": variables,
    "tables": tables,
    "ParseExampleV2": lambda: [parsing(EXAMPLES), parsing(EXAMPLES[0])],
    "ParseExample": lambda: op(
        "ParseExample",
        EXAMPLES,
        TEXTS[:0],
        [b"ids"],
        [b"x"],
        [F32([8, 9])],
        sparse_types=[I64],
        dense_shapes=[[2]],
    ),
    "sparse": lambda: [
        op("SparseToDense", PLACES, longs(5, 6), TEXTS[:4], b"none"),
        op("SparseToDense", [1, 3], [5], 2.0, 0.0),
        op("SparseReshape", PLACES, longs(5, 6), longs(3, -1, 2)),
        op("SparseReshape", PLACES[:0], longs(5, 0), longs(-1, 3)),
        op("SparseFillEmptyRows", PLACES[::-1], floats(4), longs(6, 6), 9.0),
        op("SparseFillEmptyRows", PLACES[:0], TEXTS[:0], longs(2, 1), b"x"),
    ],
    **each(
        "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN",
        lambda: [floats(4, 2), [3, 1, 0, 0, 2, 1], SEGMENTS],
    ),
    **each(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
        lambda: [floats(4, 2), [3, 1, 0, 0, 2, 1], SEGMENTS, 6],
    ),
    "ragged": lambda: [
        op("RaggedRange", [2, 5, 8], [7, 5, 1], 2),
        op("RaggedRange", 1.0, -0.2, -0.5),
        op(
            "RaggedGather",
            [longs(0, 2, 2, 3), longs(0, 1, 4, 6)],
            floats(6, 2),
            [[2, 0], [1, 0]],
            OUTPUT_RAGGED_RANK=3,
        ),
        *(
            op(
                "RaggedTensorToTensor",
                shape,
                floats(5, 2),
                9.0,
                [longs(0, 3, 3, 5)],
                row_partition_types=["ROW_SPLITS"],
            )
            for shape in (I64(-1), longs(4, 2, -1))
        ),
        op(
            "RaggedTensorToTensor",
            longs(-1, -1),
            TEXTS,
            b"",
            [I64(4), longs(0, 0, 2, 2, 2)],
            row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
        ),
    ],
    **each("StringLower StringUpper StringStrip StringLength", lambda: [TEXTS], lambda: [b"Single "]),
    "AsString": lambda: [
        op("AsString", EDGES),
        op("AsString", ints(3), width=4, fill="0"),
        op("AsString", [True, False]),
        op("AsString", waves(2), precision=1),
        op("AsString", floats(3), scientific=True, precision=2),
        op("AsString", EDGES, shortest=True),
    ],
    "strings": lambda: [
        op("StringToNumber", [b"1.5", b" -2e3 ", b"inf"]),
        op("StringToNumber", [b"-12", b" 7"], out_type=I64),
        op("StringJoin", [TEXTS, b"x", TEXTS], separator="é"),
        op("StringLower", TEXTS, encoding="utf-8"),
        *(
            op("ReduceJoin", TEXTS[:4].reshape(2, 2), axes, separator="|", keep_dims=axes == 0)
            for axes in (0, [0, 1], [1, 0])
        ),
        op("Substr", TEXTS[[0, 2, 3]], [1, -3, 5], [4, 9, 1]),
        op("Substr", b"abcdef", [1, 2], [-1, 0]),
    ],
    "splitting": lambda: [
        *(op("StringSplitV2", TEXTS, sep, maxsplit=limit) for sep in (b"", b",", b"aa") for limit in (-1, 1)),
        *(op("StringSplit", TEXTS, sep, skip_empty=skips) for sep in (b"", b", ") for skips in (True, False)),
    ],
    "patterns": lambda: [
        *(
            op("StaticRegexReplace", TEXTS, pattern=pattern, rewrite=rewrite)
            for pattern, rewrite in (
                (r"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']""", ""),
                (r"(\w+)\s", r"<\1\\\0>"),
                ("a*", "-"),
                ("c$|^.", "é"),
                (r"[^\s,]+\z", "x"),
            )
        ),
        op("StaticRegexReplace", TEXTS, pattern="[al]", rewrite="", replace_global=False),
        op("StaticRegexFullMatch", TEXTS, pattern=".*,.*"),
    ],
    "StringToHashBucketFast": lambda: op(
        "StringToHashBucketFast",
        [generator.bytes(size) + b"." for size in range(200)] + [b""],
        num_buckets=2**62 + 1,
    ),
    "unicode": lambda: [
        op("UnicodeDecodeWithOffsets", np.concatenate([TEXTS, DAMAGED]), input_encoding="UTF-8"),
        op(
            "UnicodeDecode",
            DAMAGED,
            input_encoding="UTF-8",
            replacement_char=63,
            replace_control_characters=True,
        ),
        op(
            "UnicodeEncode",
            [72, 0x20AC, -1, 0xD800, 0x110000, 0x1F600, 0xFFFE, 0xFDD0],
            longs(0, 2, 2, 8),
            output_encoding="UTF-8",
        ),
    ],
}
