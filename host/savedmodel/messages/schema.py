"""The parts of TensorFlow's messages that are read here, declared to the protobuf library at run time.

Names and numbers are those in TensorFlow's core/framework and core/protobuf. Other fields are skipped.
"""

from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

# The DataType enum, from 0. Each has a twin at +100 for references to TensorFlow 1 variables.
DATA_TYPES = (
    "invalid", "float", "double", "int32", "uint8", "int16", "int8", "string", "complex64", "int64", "bool",
    "qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16", "complex128", "half", "resource",
    "variant", "uint32", "uint64", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz",
    "float8_e5m2fnuz", "int4", "uint4", "int2", "uint2",
)  # fmt: skip
REFERENCE_OFFSET = 100

# A field is "number name type". Before the type, * means repeated, = a map from strings, | one of several.
_MESSAGES = {
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs *MetaGraphDef",
    "MetaGraphDef": """1 meta_info_def MetaInfoDef, 2 graph_def GraphDef, 3 saver_def SaverDef,
        4 collection_def =CollectionDef, 5 signature_def =SignatureDef, 6 asset_file_def *AssetFileDef""",
    "MetaInfoDef": "2 stripped_op_list OpList, 4 tags *string, 5 tensorflow_version string",
    "SaverDef": "1 filename_tensor_name string, 3 restore_op_name string",
    "CollectionDef": "1 node_list NodeList, 5 any_list AnyList",
    "NodeList": "1 value *string",
    "AnyList": "1 value *.google.protobuf.Any",
    "AssetFileDef": "1 tensor_info TensorInfo, 2 filename string",
    "SignatureDef": "1 inputs =TensorInfo, 2 outputs =TensorInfo",
    "TensorInfo": "1 name string, 2 dtype DataType, 3 tensor_shape TensorShapeProto",
    "GraphDef": "1 node *NodeDef, 2 library FunctionDefLibrary",
    "FunctionDefLibrary": "1 function *FunctionDef",
    "FunctionDef": "1 signature OpDef, 3 node_def *NodeDef, 4 ret =string, 6 control_ret =string",
    "NodeDef": "1 name string, 2 op string, 3 input *string, 5 attr =AttrValue",
    "OpList": "1 op *OpDef",
    "OpDef": "1 name string, 2 input_arg *ArgDef, 3 output_arg *ArgDef, 4 attr *AttrDef, 17 is_stateful bool",
    "ArgDef": """1 name string, 3 type DataType, 4 type_attr string, 5 number_attr string,
        6 type_list_attr string""",
    "AttrDef": "1 name string, 3 default_value AttrValue",
    "AttrValue": """1 list |ListValue, 2 s |bytes, 3 i |int64, 4 f |float, 5 b |bool, 6 type |DataType,
        7 shape |TensorShapeProto, 8 tensor |TensorProto, 10 func |NameAttrList""",
    "ListValue": """2 s *bytes, 3 i *int64, 4 f *float, 5 b *bool, 6 type *DataType, 7 shape *TensorShapeProto,
        8 tensor *TensorProto, 9 func *NameAttrList""",
    "NameAttrList": "1 name string",
    "TensorShapeProto": "2 dim *Dim, 3 unknown_rank bool",
    "Dim": "1 size int64",
    "TensorProto": """1 dtype DataType, 2 tensor_shape TensorShapeProto, 4 tensor_content bytes,
        5 float_val *float, 6 double_val *double, 7 int_val *int32, 8 string_val *bytes,
        9 scomplex_val *float, 10 int64_val *int64, 11 bool_val *bool, 12 dcomplex_val *double,
        13 half_val *int32, 16 uint32_val *uint32, 17 uint64_val *uint64""",
    "BundleHeaderProto": "1 num_shards int32, 2 endianness int32, 3 version VersionDef",
    "VersionDef": "1 producer int32, 2 min_consumer int32, 3 bad_consumers *int32",
    "BundleEntryProto": """1 dtype DataType, 2 shape TensorShapeProto, 3 shard_id int32, 4 offset int64,
        5 size int64, 6 crc32c fixed32, 7 slices *TensorSliceProto""",
    "TensorSliceProto": "1 extent *Extent",
    "Extent": "1 start int64, 2 length |int64",
    "TrackableObjectGraph": "1 nodes *TrackableObject",
    "TrackableObject": "2 attributes *SerializedTensor",
    "SerializedTensor": "2 full_name string, 3 checkpoint_key string",
}

_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: Any, number: int, name: str, kind: str) -> None:
    field = message.field.add(name=name, number=number, label=_Field.LABEL_OPTIONAL)
    marker, kind = (kind[0], kind[1:]) if kind[0] in "*=|" else ("", kind)
    if marker in ("*", "="):
        field.label = _Field.LABEL_REPEATED
    if marker == "|":
        field.oneof_index = 0
        if not message.oneof_decl:
            message.oneof_decl.add(name="value")
    if marker == "=":
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, 1, "key", "string")
        _add_field(entry, 2, "value", kind)
        kind = f"{message.name}.{entry.name}"
    if kind.islower():
        field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if kind == "DataType" else _Field.TYPE_MESSAGE
        field.type_name = kind if kind.startswith(".") else f".tensorflow.{kind}"


def _declare() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="tensorflow.proto", package="tensorflow", syntax="proto3")
    data_type = file.enum_type.add(name="DataType")
    for number, name in enumerate(DATA_TYPES):
        data_type.value.add(name=f"DT_{name.upper()}", number=number)
        data_type.value.add(name=f"DT_{name.upper()}_REF", number=number + REFERENCE_OFFSET)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_number, field_name, kind in map(str.split, fields.split(",")):
            _add_field(message, int(field_number), field_name, kind)
    pool = descriptor_pool.DescriptorPool()  # A pool of our own cannot clash with an imported TensorFlow.
    pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    file.dependency.append(any_pb2.DESCRIPTOR.name)
    pool.Add(file)
    return pool


POOL = _declare()


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"tensorflow.{name}"))
