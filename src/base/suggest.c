#include "base/suggest.h"

#include <ctype.h>

#define MAX_NAME 96

static bool same(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t n_a, const char *b, size_t n_b) {
    uint8_t cost[MAX_NAME + 1][MAX_NAME + 1];
    for (size_t i = 0; i <= n_a; i++) {
        for (size_t j = 0; j <= n_b; j++) {
            size_t least = i + j;
            if (i && j) {
                least = cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]);
                least = BCJ_MIN(least, (size_t)BCJ_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = BCJ_MIN(least, (size_t)cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[n_a][n_b];
}

void bcj_suggestion_offer(bcj_suggestion *suggestion, const char *candidate) {
    size_t n_wanted = strlen(suggestion->wanted), n_candidate = strlen(candidate);
    if (n_wanted > MAX_NAME || n_candidate > MAX_NAME) return;
    size_t distance = edit_distance(suggestion->wanted, n_wanted, candidate, n_candidate);
    bool is_near = distance <= BCJ_MIN(1 + n_wanted / 4, (size_t)5) && distance < n_wanted;
    if (!is_near || (suggestion->best && distance >= suggestion->distance)) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

bcj_status bcj_suggestion_hint(const bcj_suggestion *suggestion, bcj_error *err) {
    return suggestion->best ? bcj_error_hint(err, "Did you mean \"%s\"?", suggestion->best) : err->status;
}
