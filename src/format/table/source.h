/* A table source says which files a path stands for. */
#ifndef BCJ_FORMAT_TABLE_SOURCE_H
#define BCJ_FORMAT_TABLE_SOURCE_H

#include "format/read_options.h"

/* Both buffers hold paths, each with a NUL after it. */
typedef struct {
    bcj_buffer files;
    bcj_buffer pending; /* files or folders that are still to be walked, each after one of the marks below */
    size_t root_size;   /* the bytes of each path before any key=value folder */
    bool is_path_missing;
    char location[48]; /* where the one file really is, which only this node can see; or empty */
} bcj_listing;

enum { BCJ_PENDING_FOLDER = 'd', BCJ_PENDING_UNKNOWN = '?' };

void bcj_listing_add_file(bcj_listing *listing, const bcj_read_options *options, const char *path);
void bcj_listing_add_pending(bcj_listing *listing, char mark, const char *path);

typedef struct {
    const char *path;
    const bcj_table_spec *spec;
    const bcj_read_options *options;
    const bcj_team *team;
} bcj_listing_request;

typedef struct {
    /* `mode` is that of stat, or 0 if nothing is at the path. */
    bool (*claims)(const char *path, unsigned mode);
    /* Adds files, and may shorten root_size, which starts as the whole path. */
    bcj_status (*list)(const bcj_listing_request *request, bcj_listing *out, bcj_error *err);
} bcj_table_source;

extern const bcj_table_source bcj_pipe_source, bcj_glob_source, bcj_stream_sink_source, bcj_folder_source;
void bcj_spools_free(bcj_buffer *spools);

/* Walks the pending paths level by level, until none is left, at least `enough` are, or `n_levels` are done. */
BCJ_NODISCARD bcj_status bcj_listing_walk(bcj_listing *listing, const bcj_read_options *options, const bcj_team *team,
                                          size_t enough, unsigned n_levels, bcj_error *err);

/* Undoes %XX in place, and returns the new size. */
size_t bcj_percent_decode(char *text, size_t size);

#endif
