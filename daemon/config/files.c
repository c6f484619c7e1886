#include "daemon/config/files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/limits.h"

#define DROP_IN_FOLDER "poold.d"

static struct config_file *add_file(struct config_files *files, const char *path)
{
    files->list = xreallocarray(files->list, files->count + 1, sizeof *files->list);
    files->list[files->count] = (struct config_file){.path = xstrdup(path)};
    return &files->list[files->count++];
}

void config_files_parse(struct config_files *files, const char *path, const char *text,
                        size_t length)
{
    struct config_file *file = add_file(files, path);

    if (length > LIMIT_CONFIG_BYTES)
        problems_add(&file->errors, (struct place){1, 1}, "the file is past the limit of %d MiB",
                     LIMIT_CONFIG_BYTES >> 20);
    else
        document_parse(&file->document, text, length, &file->errors);
}

/* Stops once it is past the limit. Returns 0 or an errno. */
static int read_text(const char *path, struct buffer *text)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return errno;
    while (text->length <= LIMIT_CONFIG_BYTES && !feof(file) && !ferror(file))
        buffer_commit(text, fread(buffer_reserve(text, BUFSIZ), 1, BUFSIZ, file));
    int failure = ferror(file) ? errno : 0;

    fclose(file);
    return failure;
}

static void refuse_unreadable(struct config_files *files, const char *path, int cause)
{
    problems_add(&add_file(files, path)->errors, (struct place){0}, "cannot be read: %s",
                 strerror(cause));
}

static void read_file(struct config_files *files, const char *path, bool must_exist)
{
    AUTO_BUFFER struct buffer text = {0};
    const int failure = read_text(path, &text);

    if (failure == 0)
        config_files_parse(files, path, buffer_text(&text), text.length);
    else if (failure == ENOENT && !must_exist)
        add_file(files, path)->absent = true;
    else
        refuse_unreadable(files, path, failure);
}

/* Also those that were probably meant to be read, and so not notes or the copies that tools leave.
 */
static int is_config(const struct dirent *entry)
{
    return fnmatch("[!.]*.@(yaml|yml|conf)", entry->d_name, FNM_EXTMATCH | FNM_CASEFOLD) == 0 ||
           (!strpbrk(entry->d_name, ".~#") && strcasecmp(entry->d_name, "README") != 0);
}

static void read_drop_in(struct config_files *files, const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

    if (fnmatch("*.yaml", name, 0) != 0)
        problems_add(&add_file(files, path)->warnings, (struct place){0},
                     "it is not read, since its name does not end in .yaml");
    else
        read_file(files, path, true);
}

static void read_drop_ins(struct config_files *files, const char *folder)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_config, alphasort);

    if (count < 0) {
        refuse_unreadable(files, folder, errno);
        return;
    }
    if (count > LIMIT_CONFIG_FILES)
        problems_add(&add_file(files, folder)->errors, (struct place){0},
                     "past the limit of %d files", LIMIT_CONFIG_FILES);
    for (int i = 0; i < count; i++) {
        if (count <= LIMIT_CONFIG_FILES)
            read_drop_in(files, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

/* Anyone could make the folder beside a config in /tmp, and so run jobs as us. */
static bool is_trusted(const struct stat *folder, const char *main_path)
{
    struct stat main_file;

    return folder->st_uid == 0 || folder->st_uid == geteuid() ||
           (stat(main_path, &main_file) == 0 && folder->st_uid == main_file.st_uid);
}

void config_files_read(struct config_files *files, const char *path, bool must_exist)
{
    AUTO_FREE char *folder = xasprintf("%.*s" DROP_IN_FOLDER, (int)(basename(path) - path), path);
    struct stat status;

    read_file(files, path, must_exist);
    if (lstat(folder, &status) < 0)
        return;
    if (is_trusted(&status, path))
        read_drop_ins(files, folder);
    else
        problems_add(&add_file(files, folder)->warnings, (struct place){0},
                     "it is not read, since it belongs to another user than the config file");
}

void config_files_close(struct config_files *files, struct buffer *errors, struct buffer *warnings)
{
    for (struct config_file *file = files->list; file < files->list + files->count; file++) {
        problems_flush(&file->errors, file->path, errors);
        problems_flush(&file->warnings, file->path, warnings);
        document_free(&file->document);
        free(file->path);
    }
    free(files->list);
    *files = (struct config_files){0};
}

bool config_file_claim(struct config_file *file, json_t *places, const char *kind,
                       const struct node *name)
{
    const json_t *first = json_object_get(places, name->text);
    AUTO_FREE char *here = xasprintf("%s:%zu", file->path, name->place.line);

    if (first)
        problems_add(&file->errors, name->place, "%s %.80s is defined twice; the first is at %s",
                     kind, name->text, json_string_value(first));
    else
        json_object_set_new_nocheck(places, name->text, json_string_nocheck(here));
    return !first;
}
