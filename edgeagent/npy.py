"""numpy's .npy and .npz files without numpy, which a deployment does not need otherwise."""

import ast
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from edgeagent.atomic import staged_file
from edgeagent.errors import InputError, Unsupported
from edgeagent.values import Value, byte_size, pack_strings, unpack_strings

MAX_PADDED_BYTES = 1 << 30

_MAGIC = b"\x93NUMPY"
_CODES = {
    "bool": "b1", "int8": "i1", "int16": "i2", "int32": "i4", "int64": "i8",
    "uint8": "u1", "uint16": "u2", "uint32": "u4", "uint64": "u8",
    "float16": "f2", "float32": "f4", "float64": "f8", "complex64": "c8", "complex128": "c16",
}  # fmt: skip
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


def read_arrays(path: Path) -> dict[str, Value]:
    """An .npz file's arrays by name, or an .npy file's one."""
    try:
        if path.suffix.lower() != ".npz":
            return {"": _decode(path.read_bytes())}
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy"): _decode(archive.read(name)) for name in archive.namelist()}
    except (
        ValueError,
        SyntaxError,
        KeyError,
        TypeError,
        struct.error,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"It cannot be read as numpy arrays: {error}. Save it with numpy again.") from None


def write_npz(path: Path, values: Mapping[str, Value]) -> None:
    """Atomically. Strings become fixed-width bytes, which load without pickle."""
    with staged_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in values.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), _encode(value))


def _encode(value: Value) -> bytes:
    data = value.data
    if value.dtype == "string":
        strings = unpack_strings(data)
        width = max([1, *map(len, strings)])
        if width * len(strings) > MAX_PADDED_BYTES:
            raise Unsupported(
                f"Padded to the longest, as in an .npz file, these {len(strings):,} strings would take over 1 GB. "
                "Read them through `phone.interpreter`."
            )
        code, data = f"S{width}", b"".join(string.ljust(width, b"\0") for string in strings)
    elif value.dtype in _CODES:
        code = _CODES[value.dtype]
    else:
        raise Unsupported(f"An .npz file cannot hold {value.dtype} values. Cast them inside the model.")
    header = repr({"descr": "<" + code, "fortran_order": False, "shape": value.shape}).encode()
    header += b" " * (-(len(header) + 11) % 64) + b"\n"
    return b"".join([_MAGIC, struct.pack("<BBH", 1, 0, len(header)), header, data])


def _decode(content: bytes) -> Value:
    if not content.startswith(_MAGIC):
        raise ValueError("it lacks the NUMPY mark")
    length = struct.Struct("<H" if content[6:7] == b"\1" else "<I")
    start = 8 + length.size
    end = start + length.unpack_from(content, 8)[0]
    header = ast.literal_eval(content[start:end].decode())
    order, code, shape, data = header["descr"][0], header["descr"][1:], header["shape"], content[end:]
    if order == ">" or header["fortran_order"]:
        raise ValueError("it is big-endian or in Fortran order")
    if code[0] in "SU":
        width = int(code[1:]) * (4 if code[0] == "U" else 1)
        items = [data[offset : offset + width] for offset in range(0, len(data), width)]
        if len(items) != byte_size("uint8", shape):
            raise ValueError("it is cut short")
        texts = [item.decode("utf-32-le").encode() for item in items] if code[0] == "U" else items
        return Value("string", shape, pack_strings([text.rstrip(b"\0") for text in texts]))
    if len(data) != byte_size(_DTYPES[code], shape):
        raise ValueError("it is cut short")
    return Value(_DTYPES[code], shape, data)
