/* A delegate plug-in that runs float ADD. Its one option, `offset`, is added to each result. */
#include <stdlib.h>
#include <string.h>

#include "add_delegate.h"

EXPORT Delegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                               void (*report_error)(const char *)) {
    Delegate delegate = {.Prepare = claim_additions, .name = "StandInPlugin"};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(keys[i], "offset") != 0) {
            if (report_error) report_error("The only option is offset.");
            return NULL;
        }
        delegate.offset = strtof(values[i], NULL);
    }
    return memcpy(malloc(sizeof delegate), &delegate, sizeof delegate);
}

EXPORT void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
