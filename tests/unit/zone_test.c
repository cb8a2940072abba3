/* Time zones, against the C library's reading of the same files. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "column/zone.h"
#include "column/zone_rules.h"
#include "harness.h"

static bcj_string string_of(const char *text) { return (bcj_string){text, strlen(text)}; }

/* Among them: half-hour and negative daylight saving, changes after midnight, a skipped day, and no changes at all. */
static const char *const names[] = {
    "America/New_York", "Australia/Lord_Howe", "Europe/Dublin", "Africa/Casablanca", "America/Nuuk",
    "Asia/Jerusalem",   "America/Santiago",    "Pacific/Apia",  "Asia/Kathmandu",    "Etc/GMT+5"};

TEST(zone, offsets_agree_with_the_c_library) {
    uint64_t seed = 1;
    bcj_error err;
    for (size_t z = 0; z < BCJ_COUNT(names); z++) {
        const bcj_zone *zone;
        ASSERT_OK(bcj_zone_find(string_of(names[z]), &zone, &err), &err);
        setenv("TZ", names[z], 1);
        tzset();
        for (int i = 0; i < 20000; i++) {
            int64_t span = i % 2 ? INT64_C(8000000000) : INT64_C(60000000000);
            time_t instant = (int64_t)(test_random(&seed) % (uint64_t)span) - 4000000000;
            struct tm local;
            localtime_r(&instant, &local);
            CU_ASSERT_FATAL(bcj_zone_offset_at(zone, instant) == local.tm_gmtoff);
            /* A time that the clocks show twice means the first. */
            int64_t shown = instant + local.tm_gmtoff, first = shown - bcj_zone_offset_of(zone, shown);
            CU_ASSERT_FATAL(first <= instant && first + bcj_zone_offset_at(zone, first) == shown);
        }
    }
    unsetenv("TZ");
    tzset();
}

TEST(zone, a_name_cannot_leave_the_database) {
    const char *bad[] = {
        "", "../zoneinfo/UTC", "/usr/share/zoneinfo/CET", "Europe/../CET", "Europe", "localtime", "CET/x", "+19"};
    const bcj_zone *zone;
    bcj_error err;
    for (size_t i = 0; i < BCJ_COUNT(bad); i++)
        CU_ASSERT(bcj_zone_find(string_of(bad[i]), &zone, &err) == BCJ_FAILED &&
                  !strcmp(err.condition, BCJ_UNKNOWN_ZONE));
}

TEST(zone, a_damaged_file_is_refused_or_read_within_bounds) {
    uint8_t whole[8192], damaged[sizeof whole];
    FILE *file = fopen("/usr/share/zoneinfo/Europe/Paris", "rb");
    CU_ASSERT_PTR_NOT_NULL_FATAL(file);
    size_t size = fread(whole, 1, sizeof whole, file), n_refused = 0;
    fclose(file);
    bcj_arena arena = {.budget = &(bcj_budget){0}};
    uint64_t seed = 1;
    for (int trial = 0; trial < 2000; trial++, bcj_arena_reset(&arena)) {
        bcj_zone_rules rules;
        memcpy(damaged, whole, size);
        damaged[size - 1 - test_random(&seed) % (trial % 2 ? size : 40)] = (uint8_t)test_random(&seed);
        if (bcj_zone_rules_read((bcj_bytes){damaged, size - (size_t)trial % 3}, &arena, &rules) != BCJ_OK) n_refused++;
        else
            for (const bcj_zone_period *at = rules.periods; at->start != INT64_MAX; at++)
                CU_ASSERT_FATAL(at[0].start < at[1].start);
    }
    CU_ASSERT(n_refused > 0);
    bcj_arena_free(&arena);
}
