/* A module that stands for RedisBloom and its like: it has the commands that its load arguments
 * name, and each answers 0. A name with a dash is that of a type. */
#include <stddef.h>
#include <string.h>

typedef int Command(void *context, void **arguments, int count);

static int (*reply)(void *context, long long number);

static int answer(void *context, void **arguments, int count) { return reply(context, 0); }

int RedisModule_OnLoad(void *context, void **names, int count) {
    int (*find)(const char *name, void *call) = *(void **)context;
    void (*introduce)(void *context, const char *name, int version, int api_version);
    const char *(*text_of)(void *string, size_t *length);
    int (*create)(void *context, const char *name, Command *run, const char *flags, int, int, int);
    void *(*create_type)(void *context, const char *name, int encoding, void *methods);
    long long methods[8] = {1};
    find("RedisModule_CreateDataType", &create_type);
    find("RedisModule_ReplyWithLongLong", &reply);
    find("RedisModule_SetModuleAttribs", &introduce);
    find("RedisModule_StringPtrLen", &text_of);
    find("RedisModule_CreateCommand", &create);

    introduce(context, "rival", 1, 1);
    for (int at = 0; at < count; at++) {
        const char *name = text_of(names[at], NULL);
        if (strchr(name, '-') ? !create_type(context, name, 0, methods)
                              : create(context, name, answer, "readonly", 1, 1, 1))
            return 1;
    }
    return 0;
}
