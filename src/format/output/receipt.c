#include "format/output/receipt.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "format/output/names.h"
#include "format/output/path.h"

#define ATTRIBUTE "user.bcjoin"
#define MAX_BYTES 256
#define LAYOUT                                                                                                         \
    "{\"bcjoin\": 1, \"job\": \"%016" PRIx64 "\", \"run\": \"%016" PRIx64 "\", \"places\": %" PRIu64                   \
    ", \"rows\": %" PRIu64 ", \"files\": %" PRIu64 ", \"bytes\": %" PRIu64 "}\n"

bool bcj_receipt_read(const char *output, bool is_folder, bcj_receipt *out) {
    char text[MAX_BYTES + 1] = "";
    FILE *file = is_folder ? fopen(bcj_path_join(output, BCJ_SUCCESS_NAME).text, "re") : NULL;
    bool found = is_folder ? file && fread(text, 1, MAX_BYTES, file) : getxattr(output, ATTRIBUTE, text, MAX_BYTES) > 0;
    if (file) fclose(file);
    return found && sscanf(text, LAYOUT, &out->job, &out->run, &out->n_places, &out->n_rows, &out->n_files,
                           &out->size_bytes) == 6;
}

int bcj_receipt_write(const char *output, bool is_folder, const bcj_receipt *receipt) {
    char text[MAX_BYTES];
    int size = snprintf(text, sizeof text, LAYOUT, receipt->job, receipt->run, receipt->n_places, receipt->n_rows,
                        receipt->n_files, receipt->size_bytes);
    if (!is_folder) {
        setxattr(output, ATTRIBUTE, text, (size_t)size, 0);
        return 0;
    }
    return bcj_file_put(bcj_path_join(output, BCJ_SUCCESS_NAME).text, text);
}
