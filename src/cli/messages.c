#include "cli/messages.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "cli/display.h"

#define BAR_DELAY_SECONDS 0.5
#define BAR_WIDTH 24
#define FIRST_LINE_SECONDS 10.0
#define LONGEST_PAUSE_SECONDS 300.0

static void print_safely(const char *text) { bcj_display_text(stderr, text, strlen(text), SIZE_MAX); }

static void print_line(const char *label, const char *text) {
    fputs(label, stderr);
    print_safely(text);
    fputc('\n', stderr);
}

static void clear_bar(bcj_messages *state) {
    if (state->is_bar_shown) fputs("\r\033[K", stderr);
    state->is_bar_shown = false;
}

static bool can_draw_bar(const bcj_messages *state) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !state->rows_go_to_terminal && terminal && strcmp(terminal, "dumb") != 0;
}

/* The time left is the phase's, at its pace so far. */
static void describe(bcj_messages *state, const bcj_progress_report *progress, char *line, size_t capacity) {
    double done = progress->fraction_done - state->phase_start_fraction;
    double spent = progress->elapsed_seconds - state->phase_start_seconds;
    bool knows_pace = done > 0 && spent > 0 && progress->fraction_done < 1;
    snprintf(line, capacity, "%3.0f%% %s, %s rows%s%s%s%s", 100 * progress->fraction_done, progress->phase,
             bcj_count_text(progress->n_rows).text, bcj_program_is_launched() ? " on rank 0" : "",
             knows_pace ? ", " : "",
             knows_pace ? bcj_seconds_text(spent / done * (1 - progress->fraction_done)).text : "",
             knows_pace ? " left" : "");
}

static void draw_bar(bcj_messages *state, double fraction, const char *line) {
    size_t width = bcj_display_width(stderr);
    fputc('\r', stderr);
    if (width > 2 * BAR_WIDTH + 20) {
        for (int i = 0; i < BAR_WIDTH; i++) fputs(i + 1 <= fraction * BAR_WIDTH ? "█" : "░", stderr);
        fputc(' ', stderr);
        width -= BAR_WIDTH + 1;
    }
    bcj_display_text(stderr, line, strlen(line), width > 2 ? width - 1 : 1);
    fputs("\033[K", stderr);
    state->is_bar_shown = true;
}

static void follow_phase(bcj_messages *state, const bcj_progress_report *progress) {
    bool is_same = !strncmp(state->phase, progress->phase, sizeof state->phase - 1);
    if (is_same && progress->fraction_done >= state->phase_start_fraction) return;
    snprintf(state->phase, sizeof state->phase, "%s", progress->phase);
    state->phase_start_seconds = progress->elapsed_seconds;
    state->phase_start_fraction = progress->fraction_done;
}

static void show(bcj_messages *state, const bcj_progress_report *progress) {
    char line[256];
    double now = progress->elapsed_seconds;
    follow_phase(state, progress);
    describe(state, progress, line, sizeof line);
    if (can_draw_bar(state)) {
        if (now >= BAR_DELAY_SECONDS) draw_bar(state, progress->fraction_done, line);
    } else if (now >= FIRST_LINE_SECONDS && now >= state->next_line_seconds) {
        fprintf(stderr, "progress: after %s, ", bcj_seconds_text(now).text);
        print_line("", line + strspn(line, " "));
        state->next_line_seconds = now + (now < LONGEST_PAUSE_SECONDS ? now : LONGEST_PAUSE_SECONDS);
    }
}

void bcj_show_progress(void *messages, const bcj_progress_report *progress) {
    bcj_messages *state = messages;
    if (progress) {
        show(state, progress);
    } else {
        clear_bar(state);
        *state = (bcj_messages){.rows_go_to_terminal = state->rows_go_to_terminal};
    }
    fflush(stderr);
}

void bcj_show_warning(void *messages, const char *text) {
    clear_bar(messages);
    print_line("warning: ", text);
    fflush(stderr);
}

static void print_excerpt(const bcj_diagnostic *diagnostic) {
    const char *excerpt = diagnostic->excerpt;
    size_t before = bcj_display_text(NULL, excerpt, diagnostic->mark_offset, SIZE_MAX);
    size_t marked = bcj_display_text(NULL, excerpt + diagnostic->mark_offset, diagnostic->mark_length, SIZE_MAX);
    int indent = fprintf(stderr, "  line %u: ", diagnostic->line);
    print_safely(excerpt);
    fprintf(stderr, "\n%*s^", indent + (int)before, "");
    for (size_t i = 1; i < marked; i++) fputc('^', stderr);
    fputc('\n', stderr);
}

void bcj_show_error(const bcj_diagnostic *diagnostic) {
    print_line("bcjoin: ", diagnostic->message);
    if (*diagnostic->hint) print_line("hint: ", diagnostic->hint);
    if (diagnostic->line) print_excerpt(diagnostic);
    fflush(stderr);
}
