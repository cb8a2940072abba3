#include "format/output/assembly.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/radix.h"
#include "format/output/access.h"

#define MIN_DIGITS 5
#define MAX_CONTINUED_NUMBER 999999999 /* beyond it, a name's digits are no count of parts */

typedef struct {
    bcj_assembly *assembly;
    bcj_budget *budget;
    _Atomic uint64_t n_seen;
} walk;

/* A folder of the tree, in any of its three places. */
typedef struct {
    walk *walk;
    const char *path; /* within the output, with a "/" before each name */
    unsigned depth;
    bcj_buffer numbers; /* of its staged parts */
    uint64_t first_number;
} folder;

static bcj_path under(const char *root, const char *path) { return bcj_path_printf("%s%s", root, path); }

static bcj_status check(const bcj_assembly *assembly, int number, bcj_error *err) {
    return number ? bcj_fail_errno(err, number, "cannot write \"%s\"", assembly->place->shown.text) : BCJ_OK;
}

static bcj_status refuse_change(const bcj_assembly *assembly, const char *where, bcj_error *err) {
    return bcj_fail(err, "cannot write \"%s\": something else has changed the files in \"%s\"",
                    assembly->place->shown.text, where);
}

bool bcj_assembly_merges(const bcj_assembly *assembly) {
    return !assembly->earlier->is_vacant && bcj_output_mode_merges(assembly->spec->mode);
}

/* Numbering. */

static bcj_status number_parts(walk *all, const char *path, unsigned depth, bcj_error *err);

static bcj_status note_staged(void *context, const char *path, bcj_error *err) {
    folder *here = context;
    const char *name = bcj_path_name(path);
    if (bcj_is_partition_name(name) && here->depth < here->walk->assembly->spec->n_partition_columns)
        return number_parts(here->walk, bcj_path_join(here->path, name).text, here->depth + 1, err);
    /* Several threads are here at once only above the partitions, where the one part there can be is the empty one. */
    if (!bcj_is_part_name(name)) return refuse_change(here->walk->assembly, here->walk->assembly->staged, err);
    bcj_buffer_add_u64(&here->numbers, bcj_part_name_number(name));
    return bcj_buffer_check(&here->numbers, err);
}

static bcj_status note_earlier(void *context, const char *path, bcj_error *err) {
    (void)err;
    folder *here = context;
    uint64_t number = bcj_part_name_number(bcj_path_name(path));
    if (number < MAX_CONTINUED_NUMBER) here->first_number = BCJ_MAX(here->first_number, number + 1);
    return BCJ_OK;
}

/* In rising order, so that no part takes a name that another still has. */
static bcj_status move_parts(const folder *here, bcj_error *err) {
    const bcj_assembly *assembly = here->walk->assembly;
    const bcj_output_spec *spec = assembly->spec;
    uint64_t *numbers = (uint64_t *)here->numbers.data, n = here->numbers.size / sizeof *numbers;
    if (!n) return BCJ_OK;
    bcj_sort_words(numbers, n);
    int n_digits = BCJ_MAX(snprintf(NULL, 0, "%" PRIu64, n - 1), MIN_DIGITS);
    bcj_job_mark mark = spec->mode == BCJ_OUTPUT_APPEND ? bcj_job_mark_of(assembly->job) : (bcj_job_mark){""};
    bool keeps_staged = strcmp(assembly->staged, assembly->ready) != 0;
    for (uint64_t i = 0; i < n; i++) {
        bcj_path name = bcj_staged_part_name(spec, numbers[i]);
        bcj_path from = bcj_path_printf("%s%s/%s", assembly->staged, here->path, name.text);
        if (numbers[i] != BCJ_EMPTY_PART)
            name = bcj_path_printf(BCJ_PART_PREFIX "%0*" PRIu64 "%s%s", n_digits, here->first_number + i, mark.text,
                                   spec->options.extension);
        bcj_path to = bcj_path_printf("%s%s/%s", assembly->ready, here->path, name.text);
        if (!strcmp(from.text, to.text) || (keeps_staged && link(from.text, to.text) == 0)) continue;
        if (rename(from.text, to.text) != 0) return check(assembly, errno, err);
    }
    return BCJ_OK;
}

static bcj_status number_parts(walk *all, const char *path, unsigned depth, bcj_error *err) {
    bcj_assembly *assembly = all->assembly;
    folder here = {all, path, depth, .numbers.budget = all->budget};
    bcj_pool *pool = depth ? NULL : assembly->place->pool;
    bcj_status st = bcj_folder_visit(under(assembly->staged, path).text, pool, note_staged, &here, err);
    if (st == BCJ_OK && here.numbers.size && assembly->spec->mode == BCJ_OUTPUT_APPEND) {
        bcj_path earlier = under(assembly->place->target.text, path);
        if (lstat(earlier.text, &(struct stat){0}) == 0)
            st = bcj_folder_visit(earlier.text, NULL, note_earlier, &here, err);
        else if (errno != ENOENT) st = check(assembly, errno, err);
    }
    if (st == BCJ_OK) st = move_parts(&here, err);
    all->n_seen += here.numbers.size / sizeof(uint64_t);
    bcj_buffer_free(&here.numbers);
    BCJ_TRY(st);
    return depth ? check(assembly, bcj_syncs_add_folder(&assembly->syncs, under(assembly->ready, path).text), err)
                 : BCJ_OK;
}

/* Keeping what is there. */

/* Whether the run has this folder's only rows from now on. Asked before anything is linked into it. */
static bcj_status ask_if_replaced(const bcj_assembly *assembly, const char *path, unsigned depth, bool *out,
                                  bcj_error *err) {
    const bcj_output_spec *spec = assembly->spec;
    *out = spec->replaced_partition && depth && !strcmp(path + 1, spec->replaced_partition);
    if (spec->mode != BCJ_OUTPUT_REPLACE_PARTITIONS || spec->replaced_partition || depth != spec->n_partition_columns)
        return BCJ_OK;
    *out = lstat(under(assembly->ready, path).text, &(struct stat){0}) == 0;
    return check(assembly, *out || errno == ENOENT ? 0 : errno, err);
}

static bcj_status keep_folder(walk *all, const char *path, unsigned depth, bool is_scope, bcj_error *err);

static bool is_outdated(const folder *here, const char *name) {
    if (here->depth) return false;
    if (bcj_is_empty_part_name(name)) return here->walk->assembly->n_files;
    return !strcmp(name, BCJ_SUCCESS_NAME) || !strcmp(name, "." BCJ_SUCCESS_NAME ".crc");
}

static bcj_status keep_entry(void *context, const char *earlier, bcj_error *err) {
    const folder *here = context;
    const bcj_assembly *assembly = here->walk->assembly;
    const char *name = bcj_path_name(earlier);
    here->walk->n_seen++;
    if (is_outdated(here, name)) return BCJ_OK;
    bcj_path path = bcj_path_join(here->path, name), kept = under(assembly->ready, path.text);
    struct stat status;
    if (lstat(earlier, &status) != 0) return check(assembly, errno, err);
    if (S_ISDIR(status.st_mode)) return keep_folder(here->walk, path.text, here->depth + 1, false, err);
    if (link(earlier, kept.text) == 0) return BCJ_OK;
    if (errno == EEXIST || !S_ISREG(status.st_mode))
        return bcj_fail_errno(err, errno, "cannot write \"%s\" and keep \"%s\"", assembly->place->shown.text, earlier);
    BCJ_TRY(bcj_file_copy(earlier, kept.text, err)); /* another user's file, or a file system without links */
    bcj_inherit_access(kept.text, earlier, 0);
    return BCJ_OK;
}

static bcj_status keep_folder(walk *all, const char *path, unsigned depth, bool is_scope, bcj_error *err) {
    bcj_assembly *assembly = all->assembly;
    const bcj_place *place = assembly->place;
    bcj_path earlier = under(place->target.text, path), kept = under(assembly->ready, path);
    BCJ_TRY(bcj_place_check_subfolder(place, earlier.text, depth, err));
    bool is_replaced;
    BCJ_TRY(ask_if_replaced(assembly, path, depth, &is_replaced, err));
    if (is_replaced) {
        uint64_t n_entries;
        BCJ_TRY(bcj_place_check_partition(place, assembly->earlier, earlier.text, &n_entries, err));
        all->n_seen += n_entries;
    } else {
        if (mkdir(kept.text, 0700) != 0 && errno != EEXIST) return check(assembly, errno, err);
        folder here = {all, path, .depth = depth};
        BCJ_TRY(bcj_folder_visit(earlier.text, is_scope ? place->pool : NULL, keep_entry, &here, err));
        BCJ_TRY(check(assembly, bcj_syncs_add_folder(&assembly->syncs, kept.text), err));
    }
    if (!is_scope) bcj_inherit_access(kept.text, earlier.text, 0);
    return BCJ_OK;
}

typedef struct {
    uint64_t n;
    bcj_path last;
} entries;

static bcj_status note_entry(void *context, const char *path, bcj_error *err) {
    (void)err;
    entries *found = context;
    *found = (entries){found->n + 1, bcj_path_printf("%s", bcj_path_name(path))};
    return BCJ_OK;
}

/* Goes down for as long as all that is new lies in one entry. */
static bcj_status narrow_scope(bcj_assembly *assembly, unsigned *depth, bcj_error *err) {
    bool drops_empty_part = assembly->earlier->has_empty_part && assembly->n_files;
    for (;; ++*depth) {
        assembly->scope_exists =
            lstat(under(assembly->place->target.text, assembly->scope.text).text, &(struct stat){0}) == 0;
        if (!assembly->scope_exists) return check(assembly, errno == ENOENT ? 0 : errno, err);
        bool is_replaced;
        BCJ_TRY(ask_if_replaced(assembly, assembly->scope.text, *depth, &is_replaced, err));
        if (drops_empty_part || is_replaced) break;
        entries found = {0};
        BCJ_TRY(bcj_folder_visit(under(assembly->ready, assembly->scope.text).text, NULL, note_entry, &found, err));
        assembly->changes_nothing = !found.n;
        if (found.n != 1) break;
        assembly->scope = bcj_path_join(assembly->scope.text, found.last.text);
    }
    return BCJ_OK;
}

static bcj_status keep_earlier(walk *all, bcj_error *err) {
    bcj_assembly *assembly = all->assembly;
    const char *emptied = assembly->spec->replaced_partition;
    unsigned depth = 0;
    if (emptied) BCJ_TRY(check(assembly, bcj_folders_make(assembly->ready, emptied), err));
    BCJ_TRY(narrow_scope(assembly, &depth, err));
    if (assembly->changes_nothing || !assembly->scope_exists) return BCJ_OK;
    all->n_seen = 0;
    BCJ_TRY(keep_folder(all, assembly->scope.text, depth, true, err));
    assembly->n_old_entries = all->n_seen;
    return BCJ_OK;
}

bcj_status bcj_assemble(bcj_assembly *assembly, bcj_error *err) {
    walk all = {.assembly = assembly, .budget = assembly->place->budget};
    bcj_syncs_expect(&assembly->syncs, assembly->spec->n_partition_columns ? assembly->n_files : 0);
    BCJ_TRY(number_parts(&all, "", 0, err));
    if (all.n_seen != assembly->n_files) return refuse_change(assembly, assembly->staged, err);
    return bcj_assembly_merges(assembly) ? keep_earlier(&all, err) : BCJ_OK;
}

static bcj_status count_entry(void *context, const char *path, bcj_error *err) {
    struct stat status;
    ((walk *)context)->n_seen++;
    if (lstat(path, &status) != 0) return bcj_fail_errno(err, errno, "cannot examine \"%s\"", path);
    return S_ISDIR(status.st_mode) ? bcj_folder_visit(path, NULL, count_entry, context, err) : BCJ_OK;
}

bcj_status bcj_assembly_check_replaced(bcj_assembly *assembly, bcj_error *err) {
    walk all = {.assembly = assembly};
    bcj_path replaced = under(assembly->ready, assembly->scope.text);
    BCJ_TRY(bcj_folder_visit(replaced.text, assembly->place->pool, count_entry, &all, err));
    return all.n_seen == assembly->n_old_entries ? BCJ_OK : refuse_change(assembly, assembly->place->shown.text, err);
}
