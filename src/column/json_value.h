/* JSON values to typed values and back, by the rules of Spark's JSON source. */
#ifndef BCJ_COLUMN_JSON_VALUE_H
#define BCJ_COLUMN_JSON_VALUE_H

#include "column/json.h"

/* How dates, times and intervals are spelled. */
typedef struct {
    bool (*parse)(void *context, bcj_type type, bcj_string text, bcj_value *out);
    void (*print)(void *context, bcj_type type, bcj_value value, bcj_buffer *out);
    void *context;
} bcj_time_spelling;

/* A type, prepared for converting to it on one thread. */
typedef struct bcj_json_target {
    bcj_type type;
    struct bcj_json_target *fields;
    bcj_string name;               /* as a field */
    const bcj_json_node **members; /* of a struct: what bcj_json_match found for each field, or NULL */
    uint32_t *order;               /* of a struct: the fields as the last object listed them */
    uint32_t *by_hash, hash_mask;  /* of a struct: a field's index plus 1 */
} bcj_json_target;

/* For one thread. Set `room.budget`, and free `room` in the end. If it has failed, so have the conversions. */
typedef struct {
    bcj_time_spelling times;
    bool keeps_spelling; /* a STRING takes any other value just as it is written, and not in its compact form */
    bool has_other_keys; /* set when an object has a key that its struct lacks */
    bcj_buffer room;
} bcj_json_converter;

typedef enum {
    BCJ_JSON_CONVERTED,
    BCJ_JSON_PARTLY_CONVERTED, /* some field of some struct within did not fit its type, and is NULL */
    BCJ_JSON_MISMATCH,         /* the value is NULL */
} bcj_json_outcome;

/* The arena must be guarded. */
void bcj_json_target_init(bcj_json_target *target, bcj_type type, bcj_arena *arena);
/* Fills a struct's `members` from an object. Names must match exactly, and the last of one name counts. */
void bcj_json_match(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *object);
/* `node` may be NULL, for a missing member. A result's bytes lie in the JSON text if they can; otherwise they replace
 * the contents of `bytes`. */
bcj_json_outcome bcj_json_convert(bcj_json_converter *converter, bcj_json_target *target, const bcj_json_node *node,
                                  bcj_buffer *bytes, bcj_value *out);

/* Maps are objects, decimals are numbers, and a struct's NULL fields are left out unless `keeps_null_fields`. */
void bcj_json_add_value(const bcj_time_spelling *times, bool keeps_null_fields, bcj_type type, bcj_value value,
                        bcj_buffer *out);

/* Adds the bytes that Base64 text stands for. What is not of its alphabet is skipped, or else refused. */
BCJ_NODISCARD bool bcj_base64_decode(bcj_string text, bool skips_junk, bcj_buffer *out);

#endif
