#include "format/members.h"

static uint32_t count_below(const bcj_field *fields, uint32_t n) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < n; i++) {
        bcj_type type = fields[i].type;
        if (type.kind == BCJ_STRUCT) count += type.n_fields + count_below(type.fields, type.n_fields);
    }
    return count;
}

bcj_members bcj_members_list(bcj_schema schema, bcj_arena *arena) {
    uint32_t n = schema.n_fields, n_all = n + count_below(schema.fields, n);
    if (n_all == n) return (bcj_members){schema, NULL};
    bcj_field *all = memcpy(BCJ_ARENA_NEW(arena, bcj_field, n_all), schema.fields, n * sizeof *all);
    uint32_t *firsts = BCJ_ARENA_NEW(arena, uint32_t, n_all);
    bcj_members members = {{n_all, all}, firsts};
    for (uint32_t i = 0; i < n_all; i++) {
        firsts[i] = n;
        for (uint32_t k = 0; k < bcj_members_count(members, i); k++) {
            bcj_field field = all[i].type.fields[k];
            all[n++] = (bcj_field){bcj_arena_printf(arena, "%.200s.%s", all[i].name, field.name), field.type};
        }
    }
    return members;
}
