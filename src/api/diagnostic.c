/* From an internal error to what the caller sees: a code, and the place in the text that the error's span names. */
#include "api/session.h"

#define CONTEXT_BYTES 60 /* shown before the place, on a long line */
#define SHOWN_BYTES 140

static _Thread_local bcj_diagnostic latest;

const bcj_diagnostic *bcj_last_error(void) { return &latest; }

static bool is_continuation(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

static size_t add_to_excerpt(bcj_diagnostic *out, size_t used, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        out->excerpt[used++] = (char)((unsigned char)text[i] < ' ' || text[i] == 0x7f ? ' ' : text[i]);
    return used;
}

static void locate(const char *text, size_t offset, size_t length, bcj_diagnostic *out) {
    const char *place = text + offset, *line = text;
    out->line = out->column = 1;
    for (const char *at = text; at < place; at++) {
        if (*at == '\n') out->line++, out->column = 1, line = at + 1;
        else out->column += !is_continuation(*at);
    }
    const char *line_end = place + strcspn(place, "\r\n");
    const char *start = line_end - line > SHOWN_BYTES && place - line > CONTEXT_BYTES ? place - CONTEXT_BYTES : line;
    const char *end = line_end - start > SHOWN_BYTES ? start + SHOWN_BYTES : line_end;
    while (start < place && is_continuation(*start)) start++;
    while (end > place && is_continuation(*end)) end--;

    size_t used = add_to_excerpt(out, 0, "...", start > line ? 3 : 0);
    out->mark_offset = (unsigned)(used + (size_t)(place - start));
    out->mark_length = (unsigned)BCJ_MIN(length, (size_t)(end - place));
    used = add_to_excerpt(out, used, start, (size_t)(end - start));
    add_to_excerpt(out, used, "...", end < line_end ? 3 : 0);
}

static void find_place(const bcj_session *session, bcj_span span, bcj_diagnostic *out) {
    for (const bcj_df *df = session->newest_frame; df; df = df->older) {
        for (unsigned i = 0; i < df->n_texts; i++) {
            const bcj_placed_text *text = &df->texts[i];
            if (span.offset < text->origin || span.offset - text->origin > text->size) continue;
            locate(text->data, span.offset - text->origin, span.length, out);
            return;
        }
    }
}

static bcj_code code_of(const bcj_session *session, bcj_status status) {
    if (session && bcj_cluster_is_broken(session->cluster)) return BCJ_ERROR_PEER_LOST;
    return status == BCJ_USAGE ? BCJ_ERROR_USAGE : status == BCJ_NO_MEMORY ? BCJ_ERROR_MEMORY : BCJ_ERROR_QUERY;
}

bcj_code bcj_session_conclude(bcj_session *session, bcj_status status, const bcj_error *err) {
    if (session) bcj_buffer_free(&session->warned);
    if (status == BCJ_OK) return BCJ_SUCCESS;
    latest = (bcj_diagnostic){.code = code_of(session, status)};
    static_assert(sizeof latest.message == sizeof err->message && sizeof latest.hint == sizeof err->hint &&
                      sizeof latest.condition == sizeof err->condition,
                  "same sizes");
    memcpy(latest.message, err->message, sizeof latest.message);
    memcpy(latest.hint, err->hint, sizeof latest.hint);
    memcpy(latest.condition, err->condition, sizeof latest.condition);
    if (!session) return latest.code;
    if (err->span.length) find_place(session, err->span, &latest);
    if (atomic_exchange(&session->is_interrupted, false)) bcj_cluster_clear_interrupt(session->cluster);
    return latest.code;
}
