#include "format/format.h"

#include <strings.h>

#include "format/lines/table.h"

static const struct {
    const char *title;
    const char *names[4], *extensions[4]; /* the usual one first */
    const bcj_format_methods *methods;
} formats[] = {
    [BCJ_FORMAT_AUTO] = {"", {""}, {""}, NULL},
    [BCJ_FORMAT_PARQUET] = {"Parquet", {"parquet"}, {".parquet", ".parq", ".pq"}, &bcj_parquet_format},
    [BCJ_FORMAT_CSV] = {"CSV", {"csv"}, {".csv", ".tsv"}, &bcj_csv_format},
    [BCJ_FORMAT_JSONL] = {"JSON Lines", {"json", "jsonl", "ndjson"}, {".jsonl", ".json", ".ndjson"}, &bcj_json_format},
    [BCJ_FORMAT_TEXT] = {"text", {"text"}, {".txt"}, &bcj_text_format},
};

static const char *const foreign_extensions[] = {".orc", ".avro", ".arrow", ".feather", ".xls", ".xlsx",
                                                 ".zip", ".bz2",  ".xz",    ".lz4",     NULL};

const char *bcj_format_name(bcj_format format) { return formats[format].names[0]; }
const char *bcj_format_title(bcj_format format) { return formats[format].title; }
const char *bcj_format_suffix(bcj_format format) { return formats[format].extensions[0]; }
const bcj_format_methods *bcj_format_methods_of(bcj_format format) { return formats[format].methods; }

bool bcj_format_parse(const char *name, bcj_format *out) {
    for (*out = BCJ_FORMAT_PARQUET; *out < BCJ_COUNT(formats); ++*out)
        for (const char *const *known = formats[*out].names; *known; known++)
            if (strcasecmp(name, *known) == 0) return true;
    *out = BCJ_FORMAT_AUTO;
    return false;
}

static bool ends_in(const char *path, size_t size, const char *extension) {
    size_t n = strlen(extension);
    return size > n && strncasecmp(path + size - n, extension, n) == 0;
}

static bool ends_in_any(const char *path, size_t size, const char *const *extensions) {
    while (*extensions && !ends_in(path, size, *extensions)) extensions++;
    return *extensions;
}

bcj_file_kind bcj_format_of_path(const char *path) {
    size_t size = strlen(path);
    bcj_file_kind kind = {0};
    if (ends_in(path, size, ".gz")) kind.codec = "gzip";
    if (ends_in(path, size, ".zst")) kind.codec = "zstd";
    if (kind.codec) size = (size_t)(strrchr(path, '.') - path);
    /* Not plain text: most files called .txt that are queried hold CSV. */
    for (bcj_format format = BCJ_FORMAT_PARQUET; format < BCJ_FORMAT_TEXT; format++)
        if (ends_in_any(path, size, formats[format].extensions)) kind.format = format;
    kind.has_tabs = ends_in(path, size, ".tsv");
    kind.is_foreign = ends_in_any(path, size, foreign_extensions) || (kind.codec && kind.format == BCJ_FORMAT_PARQUET);
    return kind;
}
