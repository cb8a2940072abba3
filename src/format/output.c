/* The steps that the ranks take together to open and to commit an output. Each place has one keeper: the driver or,
 * with "{host}", the first rank of each node. Keepers publish only once all have sealed, and retract if one fails. */
#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "format/output/mend.h"
#include "format/output/state.h"

/* What the keepers say once they hold their locks. The driver's word counts for the first three and the last. */
typedef struct {
    uint64_t job, run;
    bool is_stream;
    bool is_taken, holds_this_job;
    bcj_receipt receipt;
    bcj_path earlier_file; /* sent up to its end */
} claim;

typedef struct {
    uint64_t n_files, size_bytes, n_rows, node;
} tally;

static bcj_status share(bcj_output *output, bcj_status mine, const void *data, size_t size, const bcj_bytes **all,
                        bcj_error *err) {
    bcj_status agreed = output->team->share(output->team, mine, (bcj_bytes){data, size}, &output->arena, all, err);
    return agreed == BCJ_OK ? mine : agreed;
}

static unsigned count_places(const bcj_output *output) { return output->is_per_node ? output->team->n_nodes : 1; }

static bcj_status inspect_target(const bcj_output *output, bcj_occupant *occupant, bcj_error *err) {
    const bcj_output_spec *spec = &output->spec;
    if (spec->mode == BCJ_OUTPUT_IGNORE) return bcj_place_find_data(&output->place, occupant, err);
    if (bcj_output_mode_merges(spec->mode)) {
        BCJ_TRY(bcj_place_glance(&output->place, occupant, err));
        return bcj_place_check_likeness(&output->place, occupant, spec, err);
    }
    BCJ_TRY(bcj_place_inspect(&output->place, occupant, err));
    return bcj_place_spare_inputs(&output->place, occupant, spec, err);
}

static bcj_status check_replacing(const bcj_output *output, const bcj_occupant *occupant, bcj_error *err) {
    if (occupant->is_vacant || output->may_replace) return BCJ_OK;
    bcj_status st = bcj_fail(err, "the output \"%s\" already exists", output->place.shown.text);
    bcj_error_hint(err, "%sReplace it with --overwrite, add to it with --append, or write to another place.",
                   output->spec.resume ? "It is not the result of this query on these inputs. " : "");
    bcj_error_condition(err, "PATH_ALREADY_EXISTS");
    return st;
}

static bcj_status find_place(bcj_output *output, bcj_error *err) {
    const bcj_team *team = output->team;
    BCJ_TRY(bcj_place_find(output->spec.path, team->host, &output->place, err));
    output->place.budget = team->budget;
    output->place.pool = output->spec.n_partition_columns ? team->pool : NULL;
    return BCJ_OK;
}

static bcj_status open_stream(bcj_output *output, bcj_error *err) {
    const bcj_place *place = &output->place;
    output->stream = place->fd >= 0 ? fcntl(place->fd, F_DUPFD_CLOEXEC, 0)
                                    : open(place->target.text, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return output->stream >= 0 ? BCJ_OK : bcj_fail_errno(err, errno, "cannot write \"%s\"", place->shown.text);
}

static bcj_status look_for_job(const bcj_output *output, claim *mine, bcj_error *err) {
    const bcj_place *place = &output->place;
    bcj_receipt *receipt = &mine->receipt;
    if (!output->spec.resume || output->earlier.is_vacant) return BCJ_OK;
    bool is_ours = bcj_receipt_read(place->target.text, place->is_folder, receipt) && receipt->job == mine->job;
    if (place->is_folder && output->spec.mode == BCJ_OUTPUT_APPEND) {
        if (!is_ours) *receipt = (bcj_receipt){.n_places = 1};
        BCJ_TRY(bcj_place_count_marked(place, bcj_job_mark_of(mine->job), &receipt->n_files, err));
        mine->holds_this_job = receipt->n_files;
    } else if (output->spec.mode != BCJ_OUTPUT_REPLACE_PARTITIONS) { /* which may as well be done again */
        mine->holds_this_job =
            is_ours && receipt->n_files == output->earlier.n_files && receipt->size_bytes == output->earlier.size_bytes;
    }
    return BCJ_OK;
}

static bcj_status claim_place(bcj_output *output, claim *mine, bcj_error *err) {
    const bcj_output_spec *spec = &output->spec;
    bcj_place *place = &output->place;
    if (spec->path) BCJ_TRY(find_place(output, err));
    else *place = (bcj_place){.shown = {"standard output"}, .is_stream = true, .fd = spec->fd};
    mine->is_stream = place->is_stream;
    if (place->is_stream) return open_stream(output, err);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    mine->run = bcj_hash_combine(bcj_hash_bytes(&now, sizeof now), (uint64_t)getpid());
    mine->job = bcj_hash_combine(spec->fingerprint, spec->options.format);
    BCJ_TRY(bcj_staging_lock(&output->staging, err));
    BCJ_TRY(inspect_target(output, &output->earlier, err));
    BCJ_TRY(look_for_job(output, mine, err));
    mine->is_taken = !output->earlier.is_vacant;
    if (bcj_output_mode_merges(spec->mode) && !output->earlier.has_empty_part)
        mine->earlier_file = output->earlier.data_file;
    if (spec->mode == BCJ_OUTPUT_IGNORE) return BCJ_OK;
    output->may_replace =
        spec->mode != BCJ_OUTPUT_CREATE || mine->holds_this_job; /* other nodes may not have published */
    return check_replacing(output, &output->earlier, err);
}

static bool is_any_taken(const bcj_output *output, const bcj_bytes *claims) {
    for (unsigned rank = 0; rank < output->team->n_ranks; rank++)
        if (claims[rank].size && ((const claim *)claims[rank].data)->is_taken) return true;
    return false;
}

/* Whether one run of this job published in every place. */
static void check_finished(bcj_output *output, const bcj_bytes *claims) {
    const bcj_receipt *first = &((const claim *)claims[0].data)->receipt;
    uint64_t n_files = 0;
    for (unsigned rank = 0; rank < output->team->n_ranks; rank++) {
        const claim *theirs = (const claim *)claims[rank].data;
        if (!claims[rank].size) continue;
        if (!theirs->holds_this_job || theirs->receipt.run != first->run || first->n_places != count_places(output))
            return;
        n_files += theirs->receipt.n_files;
    }
    output->info.is_finished = true;
    output->info.n_resumed_parts = n_files;
    output->info.n_resumed_rows = first->n_rows;
}

static bool holds_part(bcj_bytes parts, uint64_t number) {
    bcj_finished_part wanted = {.number = number};
    return parts.size &&
           bsearch(&wanted, parts.data, parts.size / sizeof wanted, sizeof wanted, bcj_finished_part_compare);
}

/* Whether `part` may share rows with the one kept before it. Only a range says which rows it has. */
static bool overlaps(uint64_t part, uint64_t before) {
    if (part < BCJ_PART_RANGE) return part == before;
    return before < BCJ_PART_RANGE || bcj_range_first(part) < bcj_range_end(before);
}

/* Two nodes hold the same rows if one was away for a run. The first keeps them. */
static bcj_status merge_kept_parts(bcj_output *output, const bcj_bytes *kept, bcj_error *err) {
    const bcj_team *team = output->team;
    size_t n = 0, size = 0;
    for (unsigned rank = 0; rank < team->n_ranks; rank++) size += kept[rank].size;
    if (!size) return BCJ_OK;
    bcj_finished_part *parts = output->resumed = bcj_arena_alloc(&output->arena, size);
    if (!parts) return bcj_fail_memory(err);
    for (unsigned rank = 0; rank < team->n_ranks; rank++) {
        if (kept[rank].size) memcpy(parts + n, kept[rank].data, kept[rank].size);
        n += kept[rank].size / sizeof *parts;
    }
    qsort(parts, n, sizeof *parts, bcj_finished_part_compare);
    for (size_t i = 0; i < n; i++) {
        if (i && overlaps(parts[i].number, parts[output->info.n_resumed_parts - 1].number)) continue;
        output->info.n_resumed_rows += parts[i].n_rows;
        parts[output->info.n_resumed_parts++] = parts[i];
    }
    const bcj_finished_part *own = (const bcj_finished_part *)kept[team->rank].data;
    for (size_t i = 0; i < kept[team->rank].size / sizeof *own; i++) {
        unsigned holder = 0;
        while (!holds_part(kept[holder], own[i].number)) holder++;
        bool stays = holder == team->rank && bcj_output_has_part(output, own[i].number);
        output->n_files += stays && own[i].n_rows;
        output->size_bytes += stays ? own[i].size_bytes : 0;
        if (!stays) BCJ_TRY(bcj_staging_drop(&output->staging, own[i], err));
    }
    return BCJ_OK;
}

static void warn_of_fresh_start(const bcj_output *output, bool found_other) {
    const char *reason = "there are no finished parts of an interrupted run";
    if (found_other) reason = "the query, a setting or an input has changed since the interrupted run";
    if (!output->info.is_resumable)
        reason = "this query's rows depend on each other, or do not stream from one table of files";
    if (output->spec.n_partition_columns || output->spec.options.max_file_rows)
        reason = "the parts of a partitioned output, or of one with maxRecordsPerFile, depend on each other";
    if (!output->info.is_folder) reason = "only a folder of parts can be resumed";
    if (output->spec.resume && !output->info.is_finished && !output->info.n_resumed_parts && output->team->rank == 0)
        bcj_warn(&output->team->warnings, "cannot resume \"%s\", so starting afresh: %s", output->place.shown.text,
                 reason);
}

/* The run's folder has a name that is new, so whoever finds it is on the keeper's file system. */
static bcj_status find_staging(bcj_output *output, const claim *agreed, bcj_error *err) {
    const bcj_team *team = output->team;
    bcj_status st = find_place(output, err);
    if (st == BCJ_OK) {
        bcj_staging_name(&output->staging, agreed->job, agreed->run);
        if (bcj_path_exists(output->staging.run.text)) return BCJ_OK;
        st = bcj_fail_errno(err, errno, "its working folder");
    }
    bcj_error_prefix(err, "rank %u on %s cannot see the place of the output \"%s\": ", team->rank, team->host,
                     output->place.shown.text);
    bcj_error_hint(err, "Write to a file system that all nodes share, or put " BCJ_HOST_MARK
                        " in the path so that each node keeps its own parts.");
    return st;
}

/* Collective. */
static bcj_status begin_run(bcj_output *output, const claim *agreed, bcj_error *err) {
    const bcj_team *team = output->team;
    bcj_buffer kept = {.budget = team->budget};
    bool resumes = output->spec.resume && output->info.is_resumable && !output->info.is_finished, found_other = false;
    bcj_status st = BCJ_OK;
    if (output->is_keeper) {
        bcj_staging_name(&output->staging, agreed->job, agreed->run);
        st = bcj_staging_begin(&output->staging, resumes ? &kept : NULL, &found_other, err);
    }
    const bcj_bytes *all = NULL;
    st = share(output, st, kept.data, kept.size, &all, err);
    bcj_buffer_free(&kept);
    if (st != BCJ_OK || output->info.is_finished) return st;

    bool writes = output->info.is_folder || output->is_keeper;
    st = merge_kept_parts(output, all, err);
    if (st == BCJ_OK && !output->is_keeper && (writes || !strstr(output->spec.path, BCJ_HOST_MARK)))
        st = find_staging(output, agreed, err);
    if (st == BCJ_OK && writes)
        st = bcj_spool_new(output->place.shown.text, output->staging.run.text,
                           team->pool ? bcj_pool_n_threads(team->pool) : 1, team->budget, &output->spool, err);
    BCJ_TRY(bcj_agree(team, st, err));
    warn_of_fresh_start(output, found_other);
    return BCJ_OK;
}

/* Collective. */
static bcj_status open_output(bcj_output *output, bcj_error *err) {
    claim mine;
    memset(&mine, 0, sizeof mine); /* its padding is sent too */
    bcj_status st = output->is_keeper ? claim_place(output, &mine, err) : BCJ_OK;
    size_t size = output->is_keeper ? offsetof(claim, earlier_file) + strlen(mine.earlier_file.text) + 1 : 0;
    const bcj_bytes *claims = NULL;
    BCJ_TRY(share(output, st, &mine, size, &claims, err));
    const claim *agreed = (const claim *)claims[0].data;
    if (*agreed->earlier_file.text) output->info.earlier_file = agreed->earlier_file.text;
    output->job = agreed->job;
    output->run = agreed->run;
    if (agreed->is_stream) {
        output->place.is_stream = true;
        warn_of_fresh_start(output, false);
        return BCJ_OK;
    }
    if (output->spec.mode == BCJ_OUTPUT_IGNORE) output->info.is_finished = is_any_taken(output, claims);
    else check_finished(output, claims);
    return begin_run(output, agreed, err);
}

/* Returns whether finished parts were kept. */
static bool release(bcj_output *output, bool keep) {
    bcj_spool_free(output->spool);
    bool is_kept = output->is_keeper && bcj_staging_release(&output->staging, keep);
    if (output->stream >= 0) close(output->stream);
    bcj_arena_free(&output->arena);
    bcj_free(output);
    return is_kept;
}

bool bcj_output_is_stream(const char *path, const char *host) {
    bcj_place place;
    bcj_error unused;
    return bcj_place_find(path, host, &place, &unused) == BCJ_OK && place.is_stream;
}

static bcj_status check_spec(const bcj_output *output, bcj_error *err) {
    const bcj_output_spec *spec = &output->spec;
    const char *fault = NULL;
    if (!output->info.is_folder && (spec->n_partition_columns || spec->options.max_file_rows))
        fault = "partitions and maxRecordsPerFile need a folder: end the output's name with /";
    if (!output->info.is_folder && spec->mode == BCJ_OUTPUT_APPEND && spec->options.format == BCJ_FORMAT_PARQUET)
        fault = "a Parquet file cannot be appended to, but a folder can: end the output's name with /";
    if (output->is_per_node && bcj_output_mode_merges(spec->mode))
        fault =
            "an output with " BCJ_HOST_MARK " can only be written whole, since its nodes cannot change it in one step";
    if (spec->n_partition_columns > BCJ_MAX_FOLDER_DEPTH) fault = "an output has at most 64 partition columns";
    return fault ? bcj_fail_as(err, BCJ_USAGE, "%s", fault) : BCJ_OK;
}

bcj_status bcj_output_open(const bcj_output_spec *spec, const bcj_team *team, bcj_output **out, bcj_error *err) {
    *out = NULL;
    bcj_output *output = BCJ_NEW(team->budget, bcj_output, 1);
    if (!output) return bcj_agree(team, bcj_fail_memory(err), err);
    bool is_folder = spec->path && *spec->path && spec->path[strlen(spec->path) - 1] == '/';
    bool is_per_node = is_folder && strstr(spec->path, BCJ_HOST_MARK);
    *output =
        (bcj_output){.spec = *spec,
                     .team = team,
                     .info = {.spec = &output->spec,
                              .file_schema = {spec->schema.n_fields - spec->n_partition_columns, spec->schema.fields},
                              .is_folder = is_folder,
                              .is_resumable = is_folder && spec->parts_are_independent && !spec->n_partition_columns &&
                                              !spec->options.max_file_rows},
                     .arena.budget = team->budget,
                     .is_per_node = is_per_node,
                     .is_keeper = (is_per_node ? team->rank_on_node : team->rank) == 0,
                     .staging = {.place = &output->place, .spec = &output->spec, .home.lock = -1},
                     .stream = -1};
    bcj_status st = bcj_agree(team, check_spec(output, err), err);
    if (st == BCJ_OK) st = open_output(output, err);
    if (st == BCJ_OK) *out = output;
    else release(output, true);
    return st;
}

const bcj_output_info *bcj_output_describe(const bcj_output *output) { return &output->info; }

uint64_t bcj_output_resumed_part(const bcj_output *output, uint64_t index) { return output->resumed[index].number; }

bool bcj_output_has_part(const bcj_output *output, uint64_t part) {
    size_t size = output->resumed ? output->info.n_resumed_parts * sizeof *output->resumed : 0;
    return holds_part((bcj_bytes){(const uint8_t *)output->resumed, size}, part);
}

static bcj_status write_empty_part(bcj_output *output, bcj_error *err) {
    bcj_part *part;
    BCJ_TRY(bcj_part_open(output, BCJ_EMPTY_PART, &part, err));
    bcj_status st = bcj_part_finish(part, err);
    bcj_part_free(part);
    return st == BCJ_OK && output->spool ? bcj_spool_drain(output->spool, err) : st;
}

static bool is_unchanged(const struct stat *now, const struct stat *before) {
    return now->st_ino == before->st_ino && now->st_size == before->st_size &&
           !memcmp(&now->st_mtim, &before->st_mtim, sizeof now->st_mtim);
}

/* Again, since hours may have passed. */
static bcj_status inspect_again(bcj_output *output, bcj_error *err) {
    struct stat before = output->earlier.status;
    BCJ_TRY(inspect_target(output, &output->earlier, err));
    if (output->spec.mode == BCJ_OUTPUT_APPEND && !output->info.is_folder &&
        !is_unchanged(&output->earlier.status, &before))
        return bcj_fail(err, "cannot append to \"%s\": something else has changed it", output->place.shown.text);
    return check_replacing(output, &output->earlier, err);
}

static bcj_status seal(bcj_output *output, const bcj_bytes *tallies, bcj_error *err) {
    bcj_receipt receipt = {output->job, output->run, count_places(output), output->info.n_resumed_rows, 0, 0};
    for (unsigned rank = 0; rank < output->team->n_ranks; rank++) {
        const tally *theirs = (const tally *)tallies[rank].data;
        receipt.n_rows += theirs->n_rows;
        if (output->is_per_node && theirs->node != output->team->node) continue;
        receipt.n_files += theirs->n_files;
        receipt.size_bytes += theirs->size_bytes;
    }
    if (!output->place.is_stream) BCJ_TRY(inspect_again(output, err));
    bool joins_others =
        output->info.is_folder && bcj_output_mode_merges(output->spec.mode) && !output->earlier.is_vacant;
    if (!receipt.n_files && !joins_others) {
        BCJ_TRY(write_empty_part(output, err));
        receipt.n_files = 1;
        receipt.size_bytes = output->size_bytes;
    }
    if (output->place.is_stream) return BCJ_OK;
    return bcj_staging_seal(&output->staging, &receipt, &output->earlier, output->info.is_resumable, err);
}

/* Collective. */
static bcj_status commit(bcj_output *output, bcj_status st, bcj_error *err) {
    const bcj_team *team = output->team;
    bcj_error ignored;
    bcj_status drained = output->spool ? bcj_spool_drain(output->spool, st == BCJ_OK ? err : &ignored) : BCJ_OK;
    tally mine = {output->n_files, output->size_bytes, output->n_rows, team->node};
    const bcj_bytes *tallies = NULL;
    if (st == BCJ_OK) st = drained;
    bcj_bytes bytes = {(const uint8_t *)&mine, sizeof mine};
    BCJ_TRY((output->is_per_node ? team->share : team->gather)(team, st, bytes, &output->arena, &tallies, err));
    if (output->info.is_finished) return BCJ_OK;

    BCJ_TRY(bcj_agree(team, output->is_keeper ? seal(output, tallies, err) : BCJ_OK, err));
    if (output->place.is_stream) return BCJ_OK;
    st = bcj_agree(team, output->is_keeper ? bcj_staging_publish(&output->staging, err) : BCJ_OK, err);
    if (st != BCJ_OK && output->is_keeper) bcj_staging_retract(&output->staging);
    return st;
}

bcj_status bcj_output_close(bcj_output *output, bcj_status mine, bcj_error *err) {
    bcj_status st = commit(output, mine, err);
    bcj_path home = output->staging.home.path;
    if (release(output, st != BCJ_OK && st != BCJ_MISFIT) && !*err->hint)
        bcj_error_hint(err, "The finished parts are kept in \"%s\": run again with --resume to use them.", home.text);
    return st;
}

bcj_status bcj_output_remove(const char *folder, const bcj_team *team, bcj_error *err) {
    bcj_place place;
    bcj_occupant occupant;
    BCJ_TRY(bcj_place_find(folder, team->host, &place, err));
    place.is_folder = true;
    place.pool = team->pool;
    bcj_staging staging = {.place = &place, .home.lock = -1};
    bcj_status st = bcj_staging_lock(&staging, err);
    if (st == BCJ_OK) st = bcj_place_inspect(&place, &occupant, err);
    if (st == BCJ_OK) st = bcj_staging_remove_target(&staging, err);
    bcj_staging_release(&staging, false);
    return st;
}

bcj_status bcj_output_find_file(const char *path, const bcj_team *team, bcj_buffer *out, bcj_error *err) {
    bcj_place place;
    bcj_occupant occupant;
    BCJ_TRY(bcj_place_find(path, team->host, &place, err));
    BCJ_TRY(bcj_mend_path(place.target.text, err));
    BCJ_TRY(bcj_place_find_data(&place, &occupant, err));
    if (*occupant.data_file.text) bcj_buffer_add(out, occupant.data_file.text, strlen(occupant.data_file.text) + 1);
    bcj_place_add_keys(&place, &occupant, out);
    return bcj_buffer_check(out, err);
}
