#include "format/output/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

bool bcj_is_part_name(const char *name) {
    return !fnmatch(BCJ_PART_PREFIX "*.@(parquet|csv|tsv|json|jsonl|txt)?(.gz|.zst)", name, FNM_EXTMATCH);
}

bool bcj_is_empty_part_name(const char *name) { return !fnmatch(BCJ_EMPTY_PART_PREFIX ".*", name, 0); }

bool bcj_is_spark_part_name(const char *name) {
    return !fnmatch(BCJ_PART_PREFIX "*-????????"
                                    "-????"
                                    "-????"
                                    "-????"
                                    "-????????????[-._]*",
                    name, 0);
}

bool bcj_is_companion_name(const char *name) {
    return !strcmp(name, BCJ_SUCCESS_NAME) || !strcmp(name, BCJ_DEFINITION_NAME) ||
           !fnmatch("." BCJ_PART_PREFIX "*.crc", name, 0) || !strcmp(name, "." BCJ_SUCCESS_NAME ".crc");
}

bool bcj_is_partition_name(const char *name) { return *name != '=' && strchr(name, '='); }

uint64_t bcj_part_name_number(const char *name) {
    size_t size = strlen(BCJ_PART_PREFIX);
    bool has_one = !strncmp(name, BCJ_PART_PREFIX, size) && isdigit((unsigned char)name[size]);
    return has_one ? strtoull(name + size, NULL, 10) : UINT64_MAX;
}

static void add_escaped(bcj_string text, bcj_buffer *out) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || strchr("\"#%'*/:=?\\\x7f{[]^", byte)) bcj_buffer_printf(out, "%%%02X", byte);
        else bcj_buffer_add_byte(out, byte);
    }
}

void bcj_add_partition_name(const char *key, bcj_string value, bcj_buffer *out) {
    add_escaped((bcj_string){key, strlen(key)}, out);
    bcj_buffer_add_byte(out, '=');
    if (value.size) add_escaped(value, out);
    else bcj_buffer_add_text(out, "__HIVE_DEFAULT_PARTITION__");
}

void bcj_add_partition_key(const char *path, bcj_buffer *out) {
    for (; *path && *path != '='; path++) {
        bool is_escape = *path == '%' && isxdigit((unsigned char)path[1]) && isxdigit((unsigned char)path[2]);
        bcj_buffer_add_byte(
            out, (uint8_t)(is_escape ? strtoul((char[]){path[1], path[2], '\0'}, NULL, 16) : (uint8_t)*path));
        path += is_escape ? 2 : 0;
    }
    bcj_buffer_add_byte(out, '\0');
}
