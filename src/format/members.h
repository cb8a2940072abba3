/* The members of a schema are the fields of its structs, and of the structs among those. A format that stores them
 * apart can read one as a column of its own, which is NULL wherever a struct around it is. */
#ifndef BCJ_FORMAT_MEMBERS_H
#define BCJ_FORMAT_MEMBERS_H

#include "column/type.h"

typedef struct {
    bcj_schema all;         /* the schema's own columns, and then the members, with names such as "home.city" */
    const uint32_t *firsts; /* of each struct among those, where its fields begin; NULL if there are no members */
} bcj_members;

/* `arena` is guarded. */
bcj_members bcj_members_list(bcj_schema schema, bcj_arena *arena);

/* Those directly below one of `all`. */
BCJ_INLINE uint32_t bcj_members_count(bcj_members members, uint32_t column) {
    bcj_type type = members.all.fields[column].type;
    return members.firsts && type.kind == BCJ_STRUCT ? type.n_fields : 0;
}

#endif
