#include "column/option.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "column/words.h"

#define MAX_DELIMITER_BYTES 16

bcj_status bcj_option_apply(bcj_option_table table, bcj_option_request *request, bcj_error *err) {
    for (const bcj_option_rule *rule = table.rules; !request->rule && rule < table.rules + table.n_rules; rule++) {
        if (!(rule->formats & request->formats) || (rule->unknown & request->user)) continue;
        bcj_suggestion_offer(&request->key, rule->key);
        if (strcasecmp(request->key.wanted, rule->key) != 0) continue;
        request->rule = rule;
        if (!(rule->fixed & request->user)) return rule->set(request->value, (char *)table.options + rule->offset, err);
        if (!rule->values) return bcj_fail(err, "it is not supported");
        return bcj_option_choose(request->value, rule->values, &(unsigned){0}, err);
    }
    return BCJ_OK;
}

bcj_status bcj_option_choose(const char *value, const char *words, unsigned *choice, bcj_error *err) {
    int place = bcj_word_place(bcj_word_of(value), words);
    *choice = (unsigned)BCJ_MAX(place, 0);
    if (place >= 0) return BCJ_OK;
    char listed[128] = "empty";
    for (size_t size = 0; *words && size < sizeof listed; words += *words == '|') {
        const char *end = strchrnul(words, '|'), *joint = !size ? "" : *end ? ", " : " or ";
        size += (size_t)snprintf(listed + size, sizeof listed - size, "%s%.*s", joint, (int)(end - words), words);
        words = end;
    }
    return bcj_fail(err, "it must be %s", listed);
}

bcj_status bcj_option_parse_integer(const char *value, int64_t least, int64_t most, int64_t *out, bcj_error *err) {
    char *end;
    errno = 0;
    *out = strtoll(value, &end, 10);
    if (*end || end == value || errno) return bcj_fail(err, "it must be a whole number");
    if (*out >= least && *out <= most) return BCJ_OK;
    return bcj_fail(err, "it must be from %" PRId64 " to %" PRId64, least, most);
}

bcj_status bcj_option_set_text(const char *value, void *target, bcj_error *err) {
    (void)err;
    *(const char **)target = value;
    return BCJ_OK;
}

bcj_status bcj_option_set_flag(const char *value, void *target, bcj_error *err) {
    unsigned choice;
    BCJ_TRY(bcj_option_choose(value, "true|false", &choice, err));
    *(bool *)target = choice == 0;
    return BCJ_OK;
}

/* A shell makes control characters hard to type. */
static const char *unescaped(const char *text) {
    static const char *const meanings[] = {"\t", "\t", "\1", "", "\n", "\r\n", "\r"};
    int place = bcj_word_place(bcj_word_of(text), "\\t|tab|\\u0001|\\u0000|\\n|\\r\\n|\\r");
    return place < 0 ? text : meanings[place];
}

bcj_status bcj_option_set_character(const char *value, void *target, bcj_error *err) {
    value = unescaped(value);
    if (strlen(value) > 1 || strpbrk(value, "\r\n") || (uint8_t)*value > 127)
        return bcj_fail(err, "it must be one ASCII character, or empty for none");
    *(int *)target = *value ? *value : BCJ_NO_CHARACTER;
    return BCJ_OK;
}

bcj_status bcj_option_set_delimiter(const char *value, void *target, bcj_error *err) {
    value = unescaped(value);
    if (*value && strlen(value) <= MAX_DELIMITER_BYTES) return bcj_option_set_text(value, target, err);
    return bcj_fail(err, "it must be 1 to %d bytes long", MAX_DELIMITER_BYTES);
}
