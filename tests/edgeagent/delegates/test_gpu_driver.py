"""Naming the GPU's driver, against small libraries with the prototypes of Khronos's headers."""

import os
import subprocess
import sys

DRIVER = r"""
#include <stdint.h>
#include <stdio.h>
static char platform, device;
const char *glGetString(unsigned name) { return name == 0x1F01 ? "Mali-G78" : name == 0x1F02 ? "OpenGL ES 3.2" : 0; }
int clGetPlatformIDs(uint32_t room, void **found, uint32_t *count) { *found = &platform; return 0; }
int clGetDeviceIDs(void *given, uint64_t type, uint32_t room, void **found, uint32_t *count) {
    *found = &device;
    return given == &platform && type == 1 << 2 ? 0 : -1;
}
int clGetDeviceInfo(void *given, uint32_t name, size_t room, char *text, size_t *size) {
    if (given != &device || name == 0x102F) return -30;
    snprintf(text, room, "%s", name == 0x102B ? "Adreno 730 " : name == 0x102D ? "E031.38" : "?");
    return 0;
}
"""
SCRIPT = "from edgeagent.delegates.gpu_driver import *; print([opengl_driver(), opencl_driver()])"


def names_with(source, folder):
    for name in ("libGLESv3.so", "libOpenCL.so"):
        subprocess.run(
            ["cc", "-xc", "-shared", "-fPIC", "-o", folder / name, "-"], input=source, text=True, check=True
        )
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder)}
    return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).strip()


def test_the_drivers_own_words(tmp_path):
    assert names_with(DRIVER, tmp_path) == "['Mali-G78, OpenGL ES 3.2', 'Adreno 730, E031.38']"


def test_a_library_without_the_functions_has_no_name(tmp_path):
    assert names_with("int unrelated;", tmp_path) == "['', '']"
