#ifndef BCJ_FORMAT_TABLE_SCOPE_H
#define BCJ_FORMAT_TABLE_SCOPE_H

#include "format/table/catalog.h"
#include "format/table/source.h"

/* Which of the folders under a table's root are worth listing. */
typedef struct bcj_listing_scope {
    const bcj_table_spec *spec; /* for its hints, unless there is an earlier opening */
    const bcj_table *earlier;
    const uint8_t *is_wanted; /* for each of its files */
} bcj_listing_scope;

/* `listing` has the root's entries. Turns the pending folders that are out of scope into unlisted ones. */
void bcj_listing_narrow(bcj_listing *listing, const bcj_listing_scope *scope);

#endif
