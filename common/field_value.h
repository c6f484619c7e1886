/* One field's description, and the reading and writing of its values. field.h adds tables and
 * records, and is what other files include. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/units.h"

enum field_type {
    /* Held in an int64_t. */
    FIELD_BOOL,
    FIELD_INT,
    FIELD_DURATION, /* milliseconds; in JSON, seconds or a duration string */
    FIELD_TIME,     /* epoch milliseconds; in JSON, epoch seconds or RFC 3339 */
    FIELD_SIZE,     /* bytes; in JSON, a number or a size string */
    FIELD_CHOICE,   /* an index into `choices` */
    FIELD_UMASK,    /* in JSON, a number or an octal string */
    FIELD_SIGNAL,   /* in JSON, a number or a name */
    FIELD_AMOUNT,   /* thousandths; in JSON, a number that may have a fraction */
    FIELD_RATE,     /* times an hour; in JSON, a string such as "10/s" */
    /* Held in a struct buffer. */
    FIELD_NAME,   /* letters, digits, _ . and -, not led by . or -; up to LIMIT_NAME_BYTES */
    FIELD_LABEL,  /* UTF-8 without NUL, not empty, up to LIMIT_LABEL_BYTES */
    FIELD_CPUS,   /* a list such as 0-3,8, kept as text */
    FIELD_BYTES,  /* bytes without NUL */
    FIELD_DATA,   /* any bytes, up to `max` */
    FIELD_WORDS,  /* an array of FIELD_BYTES, kept as words */
    FIELD_ENV,    /* an object of FIELD_BYTES, kept as K=V words */
    FIELD_REFS,   /* an array of ids and strings for ref_parse(), kept as words; in text, a,b */
    FIELD_COUNTS, /* see counts.h */
    FIELD_LIST,   /* FIELD_LABELs or `choices`, kept as words; an array, or text as for a flag */
    /* A borrowed `const json_t *`, which the record's user checks. */
    FIELD_JSON,
};

/* Ways in which a field differs from the usual one. All but the first two are for jobs and
 * schedules. */
enum field_tag {
    TAG_NO_FLAG = 1 << 0,     /* not a flag, where a group of options hides this tag */
    TAG_SWITCH = 1 << 1,      /* its flag takes no value, although it is not a boolean */
    TAG_UNSHARED = 1 << 2,    /* `map` cannot give all its jobs the same, and so has no such flag */
    TAG_UNSCHEDULED = 1 << 3, /* a schedule cannot have it */
    TAG_PRIVATE = 1 << 4,     /* may be secret or large: left out of records, and stored apart */
    TAG_UNRECORDED = 1 << 5,  /* a job's record leaves it out, or has it in a form of its own */
    TAG_UNIMPORTED = 1 << 6,  /* each line of a crontab has its own, so `import` has no such flag */
    TAG_FILTER = 1 << 7,      /* in `set`, its flag is a filter's */
};

/* A Java class that stands for a choice. */
struct field_alias {
    const char *name;
    int choice;
};

struct field {
    const char *name; /* dotted when it lives in a nested object: "worker.limits.nofile" */
    enum field_type type;
    size_t offset;
    int64_t min, max; /* of a number; a max of 0 stands for the type's own */
    bool unbounded;   /* null, "none" and "unbounded" mean UNBOUNDED. Elsewhere null is absent */
    bool required;
    const char *const *choices; /* ends with NULL */
    const char *fallback;       /* the default, as text */
    char flag;                  /* poolctl's short option, if any */
    const char *help;
    const struct field_alias *aliases; /* ends with a NULL name */
    bool derived;           /* has a value even if not given: the record's owner works it out */
    const char *value_name; /* for help, where the type's own says too little: "FILE" */
    unsigned tags;          /* of enum field_tag */
    bool automatic;         /* "auto" means AUTOMATIC */
    bool (*check)(int64_t number, struct error *error); /* a rule besides `min` and `max` */
    const char *const *offered; /* like `choices`, but only for help and completion */
    /* Of a FIELD_LIST: */
    const char *separators; /* the characters that part its items in text, if any do */
    bool (*check_item)(const char *item, struct error *error);
};

static inline bool field_is_number(const struct field *field)
{
    return field->type < FIELD_NAME;
}

/* The rule of FIELD_NAME. */
bool field_check_name(const char *text, struct error *error);

/* Types held in an int64_t. Errors say what is wrong with the value; the caller adds the name. */
bool field_number_from_text(const struct field *field, const char *text, int64_t *number,
                            struct error *error);
bool field_number_from_json(const struct field *field, const json_t *value, int64_t *number,
                            struct error *error);
json_t *field_number_to_json(const struct field *field, int64_t number);

/* Types held in a buffer. Text replaces it or adds a word, and a failure leaves it alone;
 * JSON needs an empty one. */
bool field_bytes_from_text(const struct field *field, const char *text, struct buffer *bytes,
                           struct error *error);
bool field_bytes_from_json(const struct field *field, const json_t *value, struct buffer *bytes,
                           struct error *error);
json_t *field_bytes_to_json(const struct field *field, const struct buffer *bytes);

/* Always fails. */
bool field_wrong_type(const json_t *value, const char *expected, struct error *error);
