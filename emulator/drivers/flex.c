/* A stand-in for Google's select-ops library, with its JNI names. It runs FlexAddV2, on the shapes in the file. */
#include <stdlib.h>

#include "add_delegate.h"

EXPORT int64_t Java_org_tensorflow_lite_flex_FlexDelegate_nativeCreateDelegate(void *environment, void *class) {
    Delegate *delegate = malloc(sizeof(Delegate));
    *delegate = (Delegate){
        .Prepare = claim_additions,
        .flags = ALLOW_DYNAMIC_TENSORS,
        .name = "StandInFlex",
        .custom_operator = "FlexAddV2",
    };
    return (intptr_t)delegate;
}

EXPORT void Java_org_tensorflow_lite_flex_FlexDelegate_nativeDeleteDelegate(void *environment, void *class,
                                                                           int64_t delegate) {
    free((void *)(intptr_t)delegate);
}
