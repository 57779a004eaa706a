"""FarmHash's Fingerprint64, by which TensorFlow puts strings in buckets. Phones have no library for it."""

import struct

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81


def fingerprint(data: bytes) -> int:
    size = len(data)
    if size > 64:
        return _of_blocks(data)
    factor = _K2 + 2 * size
    if size > 16:
        first, second = struct.unpack_from("<2Q", data)
        before_last, last = struct.unpack_from("<2Q", data, size - 16)
        first *= _K2 if size > 32 else _K1
        y = _rotate(first + second, 43) + _rotate(last * factor, 30) + before_last * _K2
        z = _combine(y, first + _rotate(second + _K2, 18) + last * factor, factor)
        if size <= 32:
            return z
        third, fourth = struct.unpack_from("<2Q", data, 16)
        early, late = struct.unpack_from("<2Q", data, size - 32)
        third, g, h = third * factor, (y + early) * factor, (z + late) * factor
        return _combine(
            _rotate(third + fourth, 43) + _rotate(g, 30) + h, third + _rotate(fourth + first, 18) + g, factor
        )
    if size >= 8:
        first, last = _number(data[:8]) + _K2, _number(data[-8:])
        return _combine(_rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor, factor)
    if size >= 4:
        return _combine(size + (_number(data[:4]) << 3), _number(data[-4:]), factor)
    if size:
        return _mix((data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def _of_blocks(data: bytes) -> int:
    """Blocks of 64 bytes. The last one ends with the data, and so may overlap the one before it."""
    x, y = _SEED * _K2 + _number(data[:8]), _SEED * _K1 + 113
    z = _mix(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    for start in [*range(0, len(data) - 64, 64), None]:
        if start is None:
            start, factor, weight = len(data) - 64, _K1 + 2 * (z & 0xFF), 9
            tail = w[0] + (len(data) - 1) % 64
            v = v[0] + tail, v[1]
            w = tail + v[0], w[1]
        words = struct.unpack_from("<8Q", data, start)
        x = _rotate(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        z = _rotate(z + w[0], 33) * factor
        v, w = _weak(words[:4], v[1] * factor, x + w[0]), _weak(words[4:], z + w[1], y + words[2])
        x, z = z, x
    return _combine(
        _combine(v[0], w[0], factor) + _mix(y) * _K0 + z, _combine(v[1], w[1], factor) + x, factor
    )


def _weak(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    start = a + words[0]
    total = start + words[1] + words[2]
    return (total + words[3]) & _MASK, (
        _rotate(b + start + words[3], 21) + _rotate(total, 44) + start
    ) & _MASK


def _combine(first: int, second: int, factor: int) -> int:
    return _mix((second ^ _mix((first ^ second) * factor)) * factor) * factor & _MASK


def _mix(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")
