/* What the path of an output means on this node, and whether what lies there may be replaced. */
#ifndef BCJ_FORMAT_OUTPUT_PLACE_H
#define BCJ_FORMAT_OUTPUT_PLACE_H

#include <sys/stat.h>

#include "format/output.h"
#include "format/output/names.h"
#include "format/output/path.h"

#define BCJ_HOST_MARK "{host}"
#define BCJ_EMPTY_PART UINT64_MAX /* the number of the file that keeps an empty result readable */

typedef struct {
    bcj_path shown;  /* as the user wrote it, with the node's name */
    bcj_path target; /* absolute, and with every link followed, so that a link stays one */
    bool is_folder;
    bool is_stream; /* a device, a pipe or an open descriptor: written, never replaced */
    int fd;         /* the descriptor that the path names, such as 1 for /dev/stdout; or -1 */
    bcj_budget *budget;
    bcj_pool *pool; /* for walks, if the tree may be large */
} bcj_place;

/* Changes nothing: folders that do not exist yet are taken by name. */
BCJ_NODISCARD bcj_status bcj_place_find(const char *path, const char *host, bcj_place *out, bcj_error *err);

/* What ends the names of the parts that a job appended, by which a run that resumes it knows them. */
typedef struct {
    char text[20];
} bcj_job_mark;

bcj_job_mark bcj_job_mark_of(uint64_t job);
/* Until the output is sealed. */
bcj_path bcj_staged_part_name(const bcj_output_spec *spec, uint64_t number);

typedef struct {
    bool exists;
    bool is_vacant; /* nothing there would be lost */
    bool has_success, has_empty_part;
    struct stat status;
    uint64_t n_files, size_bytes; /* of the file, or of a folder's parts */
    bcj_path data_file;           /* only from bcj_place_glance: one with rows, or else the empty part, or "" */
} bcj_occupant;

/* Refuses what no option may touch: another kind of thing, a mount point, what the user may not write. Looks no further
 * into a folder than its first data file. */
BCJ_NODISCARD bcj_status bcj_place_glance(const bcj_place *place, bcj_occupant *out, bcj_error *err);
/* Sets no more than `data_file`, and refuses nothing. */
BCJ_NODISCARD bcj_status bcj_place_find_data(const bcj_place *place, bcj_occupant *out, bcj_error *err);
/* As bcj_place_glance, but counts the parts, and refuses a folder that is more than an earlier output. */
BCJ_NODISCARD bcj_status bcj_place_inspect(const bcj_place *place, bcj_occupant *out, bcj_error *err);
/* Likewise for one of its partitions. */
BCJ_NODISCARD bcj_status bcj_place_check_partition(const bcj_place *place, const bcj_occupant *whole, const char *path,
                                                   uint64_t *n_entries, bcj_error *err);
/* Refuses a folder below the place that cannot be rebuilt beside it. */
BCJ_NODISCARD bcj_status bcj_place_check_subfolder(const bcj_place *place, const char *path, unsigned depth,
                                                   bcj_error *err);
BCJ_NODISCARD bcj_status bcj_place_count_marked(const bcj_place *place, bcj_job_mark mark, uint64_t *n_files,
                                                bcj_error *err);
/* Appends the keys of the partitions that the occupant's data file lies in, each with a NUL. */
void bcj_place_add_keys(const bcj_place *place, const bcj_occupant *occupant, bcj_buffer *out);
/* Refuses an occupant that is in another format or other partitions than the rows that would join it. */
BCJ_NODISCARD bcj_status bcj_place_check_likeness(const bcj_place *place, const bcj_occupant *occupant,
                                                  const bcj_output_spec *spec, bcj_error *err);
/* Refuses an occupant that is or holds one of the job's inputs. */
BCJ_NODISCARD bcj_status bcj_place_spare_inputs(const bcj_place *place, const bcj_occupant *occupant,
                                                const bcj_output_spec *spec, bcj_error *err);

#endif
