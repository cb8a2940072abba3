/* The formats of files: their names, and the extensions that stand for them. */
#ifndef BCJ_FORMAT_FORMAT_H
#define BCJ_FORMAT_FORMAT_H

#include "base/error.h"

typedef enum { BCJ_FORMAT_AUTO, BCJ_FORMAT_PARQUET, BCJ_FORMAT_CSV, BCJ_FORMAT_JSONL, BCJ_FORMAT_TEXT } bcj_format;

/* As Spark calls it, such as "json"; and as a sentence does, such as "JSON Lines". */
const char *bcj_format_name(bcj_format format);
const char *bcj_format_title(bcj_format format);
/* With its dot. */
const char *bcj_format_suffix(bcj_format format);
/* From any of its names, in any letter case. */
BCJ_NODISCARD bool bcj_format_parse(const char *name, bcj_format *out);

/* What a file's name says of its contents. */
typedef struct {
    bcj_format format; /* BCJ_FORMAT_AUTO if it does not say */
    const char *codec; /* "gzip" or "zstd" if the whole file is compressed, else NULL */
    bool has_tabs;     /* .tsv */
    bool is_foreign;   /* a format or codec that is neither read nor written, such as .orc or .bz2 */
} bcj_file_kind;

bcj_file_kind bcj_format_of_path(const char *path);

/* How a table in the format is read (table/methods.h); NULL if it cannot be. */
const struct bcj_format_methods *bcj_format_methods_of(bcj_format format);

#endif
