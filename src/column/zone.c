#include "column/zone.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "column/text_scan.h"
#include "column/zone_rules.h"

#define MAX_NAME_BYTES 48
#define MAX_FILE_BYTES (16 * BCJ_KIB)
#define MAX_OFFSET_SECONDS (18 * 3600)
#define N_CHAINS 1024
/* Bad names are remembered so that dirty data does not open a file for each row, but not without limit. */
#define MAX_UNKNOWN_NAMES 4096

struct bcj_zone {
    const bcj_zone *next;
    char spelling[MAX_NAME_BYTES], name[MAX_NAME_BYTES];
    bool is_known;
    int32_t offset; /* if it has no periods */
    bcj_zone_rules rules;
};

/* Chains only grow, at their heads. */
static struct {
    _Atomic(const bcj_zone *) chains[N_CHAINS];
    pthread_mutex_t lock;
    bcj_budget budget;
    bcj_arena arena;
    size_t n_unknown;
} zones = {.lock = PTHREAD_MUTEX_INITIALIZER, .arena = {.budget = &zones.budget}};

/* Java's ZoneId.SHORT_IDS. */
static const char *const short_names[][2] = {
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"EST", "-05:00"},
    {"HST", "-10:00"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"MST", "-07:00"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
};

bool bcj_zone_parse_offset(bcj_string name, int32_t *offset_seconds) {
    bcj_text_scan scan = bcj_text_scan_of(name);
    return bcj_text_take_offset(&scan, offset_seconds) && bcj_text_is_done(&scan);
}

bool bcj_text_take_offset(bcj_text_scan *scan, int32_t *offset_seconds) {
    *offset_seconds = 0;
    if (bcj_text_take(scan, 'Z')) return true;
    bool is_named =
        bcj_text_take_word(scan, "UTC", 3) || bcj_text_take_word(scan, "GMT", 3) || bcj_text_take_word(scan, "UT", 2);
    bool is_west = bcj_text_take(scan, '-');
    if (!is_west && !bcj_text_take(scan, '+')) return is_named;
    int32_t parts[3] = {0, 0, 0};
    if (!bcj_text_take_number(scan, 1, 2, &parts[0])) return false;
    for (int i = 1; i < 3; i++) {
        bool has_colon = bcj_text_take(scan, ':');
        if (!has_colon && !bcj_text_at_digit(scan)) break;
        if (!bcj_text_take_number(scan, has_colon ? 1 : 2, 2, &parts[i]) || parts[i] > 59) return false;
    }
    int32_t seconds = (parts[0] * 60 + parts[1]) * 60 + parts[2];
    *offset_seconds = is_west ? -seconds : seconds;
    return seconds <= MAX_OFFSET_SECONDS;
}

/* A name may come from data, and becomes a path: it has no dots, and the folder's other files have no capital. */
static bool could_be_region(const char *name) {
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-";
    return *name >= 'A' && *name <= 'Z' && !name[strspn(name, allowed)] && strcmp(name, "Factory") != 0;
}

/* Leaves the zone unknown if there is no such file. A file that cannot be read must not pass for that. */
static bcj_status read_region(bcj_zone *zone, bcj_error *err) {
    const char *folder = secure_getenv("TZDIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "/usr/share/zoneinfo", zone->name);
    FILE *file = fopen(path, "rbe");
    uint8_t bytes[MAX_FILE_BYTES];
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (cause == ENOENT || cause == ENOTDIR || cause == EISDIR) return BCJ_OK;
    if (cause) return bcj_fail_errno(err, cause, "cannot read %s", path);
    bcj_status st = bcj_zone_rules_read((bcj_bytes){bytes, size}, &zones.arena, &zone->rules);
    zone->is_known = st == BCJ_OK;
    return st == BCJ_NO_MEMORY ? bcj_fail_memory(err) : BCJ_OK;
}

static const bcj_zone *find_seen(const bcj_zone *chain, const char *spelling) {
    while (chain && strcmp(chain->spelling, spelling) != 0) chain = chain->next;
    return chain;
}

/* Under the lock. *out stays NULL for a bad name that there is no room to remember. */
static bcj_status add_zone(_Atomic(const bcj_zone *) *chain, const char *spelling, const bcj_zone **out,
                           bcj_error *err) {
    bcj_zone zone = {.next = atomic_load(chain)};
    if ((*out = find_seen(zone.next, spelling))) return BCJ_OK;
    const char *name = spelling;
    for (size_t i = 0; i < BCJ_COUNT(short_names); i++)
        if (strcmp(spelling, short_names[i][0]) == 0) name = short_names[i][1];
    memcpy(zone.spelling, spelling, strlen(spelling));
    memcpy(zone.name, name, strlen(name));
    zone.is_known = bcj_zone_parse_offset((bcj_string){name, strlen(name)}, &zone.offset);
    if (!zone.is_known && could_be_region(name)) BCJ_TRY(read_region(&zone, err));
    if (!zone.is_known && zones.n_unknown++ >= MAX_UNKNOWN_NAMES) return BCJ_OK;
    bcj_zone *kept = BCJ_ARENA_NEW(&zones.arena, bcj_zone, 1);
    if (!kept) return bcj_fail_memory(err);
    *kept = zone;
    atomic_store(chain, *out = kept);
    return BCJ_OK;
}

bcj_status bcj_zone_find(bcj_string name, const bcj_zone **out, bcj_error *err) {
    char spelling[MAX_NAME_BYTES] = "";
    if (name.size < sizeof spelling && !memchr(name.data, 0, name.size)) memcpy(spelling, name.data, name.size);
    *out = NULL;
    if (strcmp(spelling, "UTC") == 0) return BCJ_OK;
    _Atomic(const bcj_zone *) *chain = &zones.chains[bcj_hash_bytes(spelling, strlen(spelling)) % N_CHAINS];
    const bcj_zone *zone = find_seen(atomic_load(chain), spelling);
    if (!zone) {
        pthread_mutex_lock(&zones.lock);
        bcj_status st = add_zone(chain, spelling, &zone, err);
        pthread_mutex_unlock(&zones.lock);
        BCJ_TRY(st);
    }
    if (zone && zone->is_known) {
        *out = zone;
        return BCJ_OK;
    }
    bcj_status st = bcj_fail(err, "unknown time zone \"%.*s\"", (int)BCJ_MIN(name.size, 100), name.data);
    bcj_error_hint(err, "Name it like America/New_York or +05:30. Regions need the system's tzdata package.");
    bcj_error_condition(err, BCJ_UNKNOWN_ZONE);
    return st;
}

const char *bcj_zone_name(const bcj_zone *zone) { return zone ? zone->name : "UTC"; }

/* Moves a time that lies beyond the rules back into them. */
BCJ_INLINE const bcj_zone_period *period_at(const bcj_zone_rules *rules, int64_t *seconds) {
    if (BCJ_UNLIKELY(*seconds > rules->last))
        *seconds = rules->last - BCJ_ZONE_CYCLE_SECONDS + (*seconds - rules->last) % BCJ_ZONE_CYCLE_SECONDS;
    if (BCJ_UNLIKELY(*seconds < rules->first)) return rules->periods;
    const bcj_zone_period *period = rules->periods + rules->buckets[(*seconds - rules->first) >> BCJ_ZONE_BUCKET_BITS];
    period += period[1].start <= *seconds;
    while (BCJ_UNLIKELY(period[1].start <= *seconds)) period++;
    return period;
}

const char *bcj_zone_abbreviation(const bcj_zone *zone, int64_t utc_seconds) {
    if (!zone || !zone->rules.periods) return NULL;
    const char *letters = period_at(&zone->rules, &utc_seconds)->abbreviation;
    return *letters >= 'A' ? letters : NULL;
}

int32_t bcj_zone_offset_at(const bcj_zone *zone, int64_t utc_seconds) {
    if (!zone) return 0;
    return zone->rules.periods ? period_at(&zone->rules, &utc_seconds)->offset : zone->offset;
}

int32_t bcj_zone_offset_of(const bcj_zone *zone, int64_t local_seconds) {
    if (!zone) return 0;
    if (!zone->rules.periods) return zone->offset;
    int64_t day_before = local_seconds - BCJ_SECONDS_PER_DAY;
    const bcj_zone_period *period = period_at(&zone->rules, &day_before);
    while (period[1].start <= day_before + BCJ_SECONDS_PER_DAY - BCJ_MAX(period[0].offset, period[1].offset)) period++;
    return period->offset;
}

/* Constant divisors make this several times faster. */
BCJ_INLINE int64_t seconds_of(int64_t ticks, int64_t per_second) {
    return per_second == BCJ_MICROS_PER_SECOND ? bcj_floor_divide(ticks, BCJ_MICROS_PER_SECOND)
                                               : bcj_floor_divide(ticks, per_second);
}

int64_t bcj_zone_to_local(const bcj_zone *zone, int64_t ticks, int64_t per_second) {
    if (!zone) return ticks;
    return (int64_t)((uint64_t)ticks +
                     (uint64_t)(bcj_zone_offset_at(zone, seconds_of(ticks, per_second)) * per_second));
}

int64_t bcj_zone_to_instant(const bcj_zone *zone, int64_t ticks, int64_t per_second) {
    if (!zone) return ticks;
    return (int64_t)((uint64_t)ticks -
                     (uint64_t)(bcj_zone_offset_of(zone, seconds_of(ticks, per_second)) * per_second));
}
