/* Listing ten thousand folders takes as many requests, and a query may want one. So a lazy table with many key=value
 * folders directly under its root first lists just those that the hints name. Each of the others stands among its files
 * as an unlisted folder, by which the plan's filters can judge it. If they want one after all, the table is opened
 * again. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/table/scope.h"

#define MIN_FOLDERS 32

static const char *skip_zeros(const char *text) { return text + strspn(text, "0"); }

typedef enum { OTHER_KEY, OTHER_VALUE, HINTED } match;

static match match_hints(const bcj_table_spec *spec, const char *folder) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", basename(folder));
    char *value = strchr(name, '=');
    if (!value) return OTHER_KEY;
    *value++ = '\0';
    value[bcj_percent_decode(value, strlen(value))] = '\0';
    match best = OTHER_KEY;
    for (const bcj_option *hint = spec->hints; hint != spec->hints + spec->n_hints && best != HINTED; hint++)
        if (bcj_name_equal(hint->key, name))
            best = strcmp(skip_zeros(hint->value), skip_zeros(value)) ? OTHER_VALUE : HINTED;
    return best;
}

static int compare_folder(const void *folder, const void *file) {
    const char *path = ((const bcj_table_file *)file)->input.path;
    size_t size = strlen(folder);
    int order = strncmp(folder, path, size);
    return order ? order : '/' - (uint8_t)path[size];
}

/* Whether the earlier opening had the folder unlisted, and the plan does not want it. */
static bool stays_unlisted(const bcj_listing_scope *scope, const char *folder) {
    const bcj_inventory *all = &scope->earlier->all;
    const bcj_table_file *found = bsearch(folder, all->files, all->n_files, sizeof *all->files, compare_folder);
    return found && bcj_file_is_unlisted(found) && !scope->is_wanted[found->index];
}

void bcj_listing_narrow(bcj_listing *listing, const bcj_listing_scope *scope) {
    bcj_buffer pending = listing->pending;
    const char *first = (const char *)pending.data, *end = first + pending.size, *sample = NULL;
    size_t n_keyed = 0;
    match best = OTHER_KEY;
    for (const char *at = first; !scope->earlier && at != end; at += strlen(at) + 1) {
        match found = *at == BCJ_PENDING_FOLDER ? match_hints(scope->spec, at + 1) : OTHER_KEY;
        n_keyed += found != OTHER_KEY;
        /* One folder at least is listed, to give the columns. */
        if (found > best || (found && found == best && strcmp(at, sample) < 0)) sample = at;
        best = BCJ_MAX(best, found);
    }
    if (pending.failed || (!scope->earlier && n_keyed < MIN_FOLDERS)) return;
    listing->pending = (bcj_buffer){.budget = pending.budget};
    for (const char *at = first; at != end; at += strlen(at) + 1) {
        bool is_left_out = scope->earlier ? stays_unlisted(scope, at + 1)
                                          : at != sample && match_hints(scope->spec, at + 1) == OTHER_VALUE;
        if (*at != BCJ_PENDING_FOLDER || !is_left_out) bcj_listing_add_pending(listing, *at, at + 1);
        else {
            bcj_buffer_add_text(&listing->files, at + 1);
            bcj_buffer_add(&listing->files, "/", 2);
        }
    }
    bcj_buffer_free(&pending);
}

bool bcj_table_wants_unlisted(const bcj_table *table, const uint8_t *is_wanted) {
    for (uint64_t i = 0; table->n_unlisted && i < table->all.n_files; i++)
        if ((!is_wanted || is_wanted[i]) && bcj_file_is_unlisted(&table->all.files[i])) return true;
    return false;
}
