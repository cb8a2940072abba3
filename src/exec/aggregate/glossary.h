/* Numbers that all of a rank's threads give to a key's strings, so that partial rows cross the exchange and are merged
 * as integers. Once a key has too many strings its part of the glossary closes, and later rows carry the strings. */
#ifndef BCJ_EXEC_AGGREGATE_GLOSSARY_H
#define BCJ_EXEC_AGGREGATE_GLOSSARY_H

#include "exec/stage.h"

typedef struct bcj_glossary bcj_glossary;

bool bcj_glossary_pays(const bcj_query_state *query, bcj_exprs keys);
/* Borrows `keys`. NULL for want of memory. */
bcj_glossary *bcj_glossary_new(const bcj_query_state *query, bcj_exprs keys);
void bcj_glossary_free(bcj_glossary *glossary);

/* These three are thread-safe. Without a glossary, no key is open. */
bool bcj_glossary_is_open(const bcj_glossary *glossary, uint32_t key);
void bcj_glossary_close(bcj_glossary *glossary, uint32_t key);
/* Extends `numbers` with those of a thread's own strings, from the first that has none on; or closes the key. False for
 * want of memory. */
BCJ_NODISCARD bool bcj_glossary_number(bcj_glossary *glossary, uint32_t key, const bcj_vector *strings, uint32_t n,
                                       bcj_buffer *numbers);

/* Collective, after the last number has been given, with an agreed status. Learns the other ranks' strings, and leaves
 * open only the keys that are open everywhere. */
BCJ_NODISCARD bcj_status bcj_glossary_share(bcj_glossary *glossary, bcj_error *err);

/* The rest are for afterwards. */

/* Whether the key closed before any of its strings had a number, or there is no glossary. */
bool bcj_glossary_was_unused(const bcj_glossary *glossary, uint32_t key);
/* Turns a key of partial rows into the form in which it is merged: numbers that are equal exactly where the strings are
 * if the key is open, and else strings. False if `scratch` fails. */
BCJ_NODISCARD bool bcj_glossary_unify(const bcj_glossary *glossary, uint32_t key, bcj_vector *column, uint32_t n,
                                      bcj_arena *scratch);
/* The strings that such numbers stand for. */
bcj_vector bcj_glossary_spell(const bcj_glossary *glossary, uint32_t key, const bcj_vector *numbers);

#endif
