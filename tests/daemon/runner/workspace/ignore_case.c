/* Preloaded, it makes the C library's file calls ignore letter case, as a macOS disk does. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, #name))

/* Returns the path with each name that exists in another case spelled as on disk. */
static const char *spell(const char *path, char *out) {
    DIR *(*list)(const char *) = dlsym(RTLD_NEXT, "opendir");
    int saved = errno;
    if (!path || strlen(path) > 4000 || !REAL(access)(path, F_OK)) return path;
    strcpy(out, path);
    for (char *name = out; *name; name += strcspn(name, "/"), name += strspn(name, "/")) {
        size_t length = strcspn(name, "/");
        char folder[4096];
        snprintf(folder, sizeof folder, "%.*s.", (int)(name - out), out);
        DIR *entries = list(folder);
        if (!entries) break;
        for (struct dirent *entry; (entry = readdir(entries));)
            if (strlen(entry->d_name) == length && !strncasecmp(entry->d_name, name, length))
                memcpy(name, entry->d_name, length);
        closedir(entries);
    }
    errno = saved;
    return out;
}

#define WRAP(name)                                   \
    int wrap_##name(const char *path, long a, long b) __asm__(#name); \
    int wrap_##name(const char *path, long a, long b) { \
        char out[4096];                              \
        return REAL(name)(spell(path, out), a, b);   \
    }
WRAP(stat) WRAP(stat64) WRAP(lstat) WRAP(lstat64) WRAP(open) WRAP(open64) WRAP(access)
WRAP(unlink) WRAP(mkdir) WRAP(rmdir) WRAP(chmod)

DIR *opendir(const char *path) {
    DIR *(*list)(const char *) = dlsym(RTLD_NEXT, "opendir");
    char out[4096];
    return list(spell(path, out));
}

int rename(const char *from, const char *to) {
    char source[4096], target[4096];
    return REAL(rename)(spell(from, source), strcasecmp(from, to) ? spell(to, target) : to);
}
