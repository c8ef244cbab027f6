#include "collector/names.h"

#include "contract/record.h"

#define BUCKETS (2 * NAMES_MAX)
#define NAMES_PER_PATTERN 256
#define OVERFLOW_TEXT "(too many names)"

enum {
    EMPTY_NAME,
    OVERFLOW_NAME,
    FIRST_FREE_NAME
};

struct name names[NAMES_MAX] = {
    [EMPTY_NAME] = {.text = ""},
    [OVERFLOW_NAME] = {.text = OVERFLOW_TEXT, .offset = 1},
};
struct name *_Atomic name_cache[NAME_CACHE_SIZE];

static char texts[CHANNEL_NAME_BYTES];
static _Atomic uint32_t bytes_used = 1 + sizeof OVERFLOW_TEXT;
static _Atomic uint32_t names_used = FIRST_FREE_NAME;
/* Indexes into `names`, by open addressing. At least half of them stay 0. */
static _Atomic uint16_t buckets[BUCKETS];
static _Atomic uint16_t names_by_pattern[BUCKETS];

struct key {
    const char *text;
    uint32_t length;
    uint32_t bucket;
};

static struct key key_of(const char *text, size_t length) {
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    return (struct key){text, (uint32_t)length, (hash ^ hash >> 16) % BUCKETS};
}

static bool matches(const struct name *name, struct key key) {
    return strncmp(name->text, key.text, key.length) == 0 && name->text[key.length] == '\0';
}

static struct name *find(struct key key) {
    for (uint32_t bucket = key.bucket;; bucket = (bucket + 1) % BUCKETS) {
        uint16_t index = atomic_load(&buckets[bucket]);
        if (!index)
            return NULL;
        if (matches(&names[index], key))
            return &names[index];
    }
}

/* The start of `amount` fresh units, or 0 if they would pass `limit`. */
static uint32_t reserve(_Atomic uint32_t *used, uint32_t amount, uint32_t limit) {
    uint32_t start = atomic_load(used);
    do {
        if (start + amount > limit)
            return 0;
    } while (!atomic_compare_exchange_weak(used, &start, start + amount));
    return start;
}

/* Uses at most `quarters` of the table. Of two threads that add one text, the first one's stays. */
static struct name *add(struct key key, uint32_t quarters) {
    if (atomic_load(&names_used) >= NAMES_MAX / 4 * quarters)
        return NULL;
    uint32_t offset = reserve(&bytes_used, key.length + 1, CHANNEL_NAME_BYTES / 4 * quarters);
    uint16_t index = offset ? (uint16_t)reserve(&names_used, 1, NAMES_MAX) : 0;
    if (!index)
        return NULL;
    names[index].text = memcpy(texts + offset, key.text, key.length);
    names[index].offset = offset;
    atomic_thread_fence(memory_order_seq_cst);
    if (writer_generation())
        memcpy(writer_channel->names + offset, key.text, key.length);

    for (uint32_t bucket = key.bucket;; bucket = (bucket + 1) % BUCKETS) {
        uint16_t other = 0;
        if (atomic_compare_exchange_strong(&buckets[bucket], &other, index))
            return &names[index];
        if (matches(&names[other], key))
            return &names[other];
    }
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter_up_to(char c, char last) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= last;
}

/* The length of the number at `at`: a whole word in hexadecimal, as in a UUID, or else digits. */
static size_t number_length(struct key key, size_t at) {
    const char *text = key.text;
    size_t end = at;
    while (end < key.length && is_digit(text[end]))
        end++;
    size_t digits = end - at;
    if (at > 0 && is_letter_up_to(text[at - 1], 'z'))
        return digits;
    bool has_digit = digits > 0;
    if (digits == 1 && text[at] == '0' && end < key.length && text[end] == 'x')
        end++;
    for (; end < key.length && (is_digit(text[end]) || is_letter_up_to(text[end], 'f')); end++)
        has_digit |= is_digit(text[end]);
    bool whole_word = end == key.length || !is_letter_up_to(text[end], 'z');
    return has_digit && whole_word ? end - at : digits;
}

static struct key pattern_of(struct key key, char *buffer) {
    size_t length = 0;
    for (size_t at = 0; at < key.length; length++) {
        size_t number = number_length(key, at);
        buffer[length] = (char)(number ? '#' : key.text[at]);
        at += number ? number : 1;
    }
    return key_of(buffer, length);
}

/* Exact names with numbers get only `quarters` of the table, which leaves room for patterns. */
static struct name *intern(const char *text, size_t max_length, uint32_t allowance,
                           uint32_t quarters) {
    size_t limit = max_length < MARKER_NAME_SIZE ? max_length : MARKER_NAME_SIZE - 1;
    struct key key = key_of(text, text ? strnlen(text, limit) : 0);
    struct name *name = key.length ? find(key) : &names[EMPTY_NAME];
    if (name)
        return name;

    char buffer[MARKER_NAME_SIZE];
    struct key pattern = pattern_of(key, buffer);
    if (atomic_load(&names_by_pattern[pattern.bucket]) < allowance)
        name = add(key, quarters);
    if (name) {
        atomic_fetch_add(&names_by_pattern[pattern.bucket], 1);
        return name;
    }
    name = find(pattern);
    if (!name)
        name = add(pattern, 4);
    if (name)
        return name;
    writer_refuse();
    return &names[OVERFLOW_NAME];
}

struct name *name_of_bytes(const char *text, size_t max_length) {
    return intern(text, max_length, NAMES_PER_PATTERN, 3);
}

struct name *name_of_thread(const char *text) {
    return intern(text, SIZE_MAX, CHANNEL_THREADS, 2);
}

void names_publish_all(void) {
    memcpy(texts + names[OVERFLOW_NAME].offset, OVERFLOW_TEXT, sizeof OVERFLOW_TEXT);
    /* A zero may be a name that another thread is about to write to both places. */
    for (uint32_t i = 0, used = atomic_load(&bytes_used); i < used; i++)
        if (texts[i])
            writer_channel->names[i] = texts[i];
}
