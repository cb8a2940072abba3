/* The threads that read slices of one row group load its large dictionaries once and share them, and likewise the pages
 * that span slices. DuckDB's reach 100 MB.
 *
 * A thread that begins a slice reserves its huge pages, and the next of each column. It loads those that no other has
 * reserved yet. So threads load different columns side by side, and one loads ahead while the others go on reading. */
#ifndef BCJ_FORMAT_PARQUET_PAGE_CACHE_H
#define BCJ_FORMAT_PARQUET_PAGE_CACHE_H

#include "format/parquet/page.h"

typedef struct bcj_cached_page bcj_cached_page;

/* Replaces what the source holds with the pages for the request's slice. A page that cannot be loaded is left to
 * the decoder that needs it, which then reports why. */
void bcj_page_cache_reserve(bcj_parquet_source *source, const bcj_parquet_request *request);
/* Lets go of them all, and frees `held`. */
void bcj_page_cache_release_all(bcj_buffer *held);

/* As bcj_parquet_page_load, but with a shared copy if the page is worth one. *share replaces the
 * caller's earlier hold, and is NULL if the page is in `into`. */
BCJ_NODISCARD bcj_status bcj_page_cache_load(bcj_parquet_pages *pages, const bcj_parquet_page *page,
                                             const bcj_parquet_leaf *leaf, bcj_buffer *into, bcj_cached_page **share,
                                             bcj_cursor *out, bcj_error *err);
/* `page` may be NULL. */
void bcj_page_cache_release(bcj_cached_page *page);

#endif
