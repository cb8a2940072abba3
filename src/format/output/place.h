/* What the path of an output means on this node, and whether what lies there may be replaced. */
#ifndef BCJ_FORMAT_OUTPUT_PLACE_H
#define BCJ_FORMAT_OUTPUT_PLACE_H

#include <sys/stat.h>

#include "format/output.h"
#include "format/output/path.h"

#define BCJ_HOST_MARK "{host}"
#define BCJ_PART_PREFIX "part-"

typedef struct {
    bcj_path shown;  /* as the user wrote it, with the node's name */
    bcj_path target; /* absolute, and with every link followed, so that a link stays one */
    bool is_folder;
    bool is_stream; /* a device, a pipe or an open descriptor: written, never replaced */
    int fd;         /* the descriptor that the path names, such as 1 for /dev/stdout; or -1 */
} bcj_place;

/* Changes nothing: folders that do not exist yet are taken by name. */
BCJ_NODISCARD bcj_status bcj_place_find(const char *path, const char *host, bcj_place *out, bcj_error *err);
/* A name that promises what cannot be written is BCJ_USAGE. */
BCJ_NODISCARD bcj_status bcj_place_format(const bcj_place *place, bcj_format asked, bcj_format *out, bcj_error *err);
const char *bcj_format_extension(bcj_format format);

typedef struct {
    bool exists;
    bool is_vacant; /* nothing there would be lost */
    struct stat status;
    uint64_t n_files, size_bytes; /* of the file, or of a folder's parts */
} bcj_occupant;

/* Refuses whatever no option may replace: another kind of thing, a mount point, a folder of other files. */
BCJ_NODISCARD bcj_status bcj_place_inspect(const bcj_place *place, const char *path, bcj_occupant *out, bcj_error *err);
/* Refuses an occupant that is or holds one of the job's inputs. */
BCJ_NODISCARD bcj_status bcj_place_spare_inputs(const bcj_place *place, const bcj_occupant *occupant,
                                                const bcj_output_spec *spec, bcj_error *err);

#endif
