"""The system calls that a phone refuses, as a classic BPF program for x86_64."""

import errno
import struct

LOAD_WORD, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
# Offsets in the kernel's struct seccomp_data.
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
KILL_PROCESS, FAIL_WITH, ALLOW = 0x80000000, 0x00050000, 0x7FFF0000

X86_64 = 0xC000003E
FIRST_X32_CALL = 0x40000000
SOCKET, AF_VSOCK = 41, 40

# Android's policy gives the shell no hard links and no FIFOs.
REFUSED_CALLS = {"link": 86, "linkat": 265, "mknod": 133, "mknodat": 259}


def _step(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("<HBBI", code, skip_if_true, skip_if_false, operand)


def _fail_if(test: int, operand: int, error: int) -> bytes:
    return _step(test, operand, skip_if_false=1) + _step(RETURN, FAIL_WITH | error)


def filter_program() -> bytes:
    return b"".join(
        [
            _step(LOAD_WORD, ARCHITECTURE),
            _step(JUMP_IF_EQUAL, X86_64, skip_if_true=1),
            _step(RETURN, KILL_PROCESS),
            _step(LOAD_WORD, NUMBER),
            _fail_if(JUMP_IF_AT_LEAST, FIRST_X32_CALL, errno.ENOSYS),
            *(_fail_if(JUMP_IF_EQUAL, number, errno.EACCES) for number in REFUSED_CALLS.values()),
            # adbd also listens on vsock, which no network namespace confines. It retries on any other error.
            _step(JUMP_IF_EQUAL, SOCKET, skip_if_false=3),
            _step(LOAD_WORD, FIRST_ARGUMENT),
            _fail_if(JUMP_IF_EQUAL, AF_VSOCK, errno.EAFNOSUPPORT),
            _step(RETURN, ALLOW),
        ]
    )
