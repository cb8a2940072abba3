#include "format/output/home.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"

#define MAX_NAME_BYTES 200
#define LOCK_POLL_MICROS 10000
#define OLD_NAME "old"
#define NOTE_NAME "old-place"

static bcj_path in_home(const bcj_home *home, const char *name) { return bcj_path_join(home->path.text, name); }

bcj_path bcj_home_path(const char *output) {
    const char *name = bcj_path_name(output);
    size_t size = strlen(name);
    bcj_path hidden = size <= MAX_NAME_BYTES ? bcj_path_printf(".%s" BCJ_HOME_SUFFIX, name)
                                             : bcj_path_printf(".%" PRIx64 BCJ_HOME_SUFFIX, bcj_hash_bytes(name, size));
    return bcj_path_join(bcj_path_parent(output).text, hidden.text);
}

bcj_path bcj_home_swap_flag(const bcj_home *home) {
    return bcj_path_printf("%s" BCJ_SWAP_FLAG_SUFFIX, home->path.text);
}

static int make_parents(bcj_home *home) {
    bcj_path path = home->path;
    for (char *slash = path.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (bcj_path_exists(path.text)) continue;
        if (mkdir(path.text, 0777) == 0) home->n_made_folders++;
        else if (errno != EEXIST) return errno;
    }
    return 0;
}

/* Where owners are mapped, as by NFS and CIFS, what this user makes has another number than the user's own. */
static bool is_own(const bcj_home *home, const struct stat *found) {
    if (found->st_uid == geteuid()) return true;
    bcj_path trial = bcj_path_printf("%s-%d", home->path.text, getpid());
    struct stat made;
    if (mkdir(trial.text, 0700) != 0) return false;
    bool is_alike = lstat(trial.text, &made) == 0 && made.st_uid == found->st_uid;
    rmdir(trial.text);
    return is_alike;
}

/* ENOENT if the holder has just removed it all. */
static int try_lock(bcj_home *home) {
    struct stat held, named;
    int number = make_parents(home);
    if (number) return number;
    if (mkdir(home->path.text, 0700) != 0) {
        if (errno != EEXIST || lstat(home->path.text, &named) != 0) return errno;
        /* What another user has prepared is neither trusted nor removed. */
        if (!S_ISDIR(named.st_mode) || !is_own(home, &named)) return EEXIST;
    }
    bcj_path path = in_home(home, BCJ_LOCK_NAME);
    int fd = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) return errno;
    /* File systems that have no locks say so in many ways. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) number = errno;
    if (!number && (fstat(fd, &held) != 0 || stat(path.text, &named) != 0)) number = errno;
    else if (!number && held.st_ino != named.st_ino) number = ENOENT;
    if (number) close(fd);
    else home->lock = fd;
    return number;
}

int bcj_home_discard(const bcj_home *home, const char *path, bcj_pool *pool) {
    bcj_path doomed = in_home(home, "doomed");
    bcj_path_remove(doomed.text, NULL);
    if (rename(path, doomed.text) != 0) return errno;
    bcj_path_remove(doomed.text, pool);
    return 0;
}

/* Leaves *place as it is if there is no note. */
static int read_note(const bcj_home *home, bcj_path *place) {
    bcj_path noted = {""};
    int fd = open(in_home(home, NOTE_NAME).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT ? 0 : errno;
    int number = read(fd, noted.text, sizeof noted.text - 1) < 0 ? errno : 0;
    close(fd);
    *place = bcj_path_join(bcj_path_parent(home->path.text).text, noted.text);
    return number;
}

static int settle_old(const bcj_home *home, const char *output) {
    bcj_path old = in_home(home, OLD_NAME), place = bcj_path_printf("%s", output ? output : "");
    struct stat status;
    if (lstat(old.text, &status) != 0) return errno == ENOENT ? 0 : errno;
    int number = read_note(home, &place);
    if (number || !*place.text) return number;
    if (lstat(place.text, &status) != 0) {
        if (errno != ENOENT) return errno;
        if (rename(old.text, place.text) == 0) return bcj_folder_sync(bcj_path_parent(place.text).text);
        if (errno != ENOENT) return errno; /* or else the partition's whole table has been removed since */
    }
    return bcj_home_discard(home, old.text, NULL);
}

/* Ends a swap, wherever it stopped. */
static int settle(const bcj_home *home, const char *output) {
    int number = settle_old(home, output);
    if (number) return number;
    if (unlink(bcj_home_swap_flag(home).text) != 0 && errno != ENOENT) return errno;
    unlink(in_home(home, NOTE_NAME).text);
    return 0;
}

int bcj_home_lock(bcj_home *home, const char *output, double seconds) {
    double deadline = bcj_now_seconds() + seconds;
    int number;
    while (((number = try_lock(home)) == EWOULDBLOCK || number == ENOENT) && bcj_now_seconds() < deadline)
        usleep(LOCK_POLL_MICROS);
    return number ? number : settle(home, output);
}

static int set_aside(const bcj_home *home, const char *folder, const char *old) {
    size_t above_size = (size_t)(bcj_path_name(home->path.text) - home->path.text);
    int number = bcj_file_put(in_home(home, NOTE_NAME).text, folder + above_size);
    if (!number) number = bcj_path_touch(bcj_home_swap_flag(home).text);
    return number || rename(folder, old) == 0 ? number : errno;
}

int bcj_home_swap(const bcj_home *home, const char *ready, const char *target, bool is_folder, bool *is_exchanged) {
    bcj_path old = in_home(home, OLD_NAME);
    /* One rename replaces a file, so its link only serves to take the change back. */
    int number = is_folder ? set_aside(home, target, old.text) : 0;
    bool is_saved = is_folder || link(target, old.text) == 0;
    if (!number && rename(ready, target) != 0) number = errno;
    *is_exchanged = !number && is_saved && rename(old.text, ready) == 0;
    settle(home, target); /* if this fails, the next to come tries again */
    return number;
}

void bcj_home_unlock(bcj_home *home) {
    if (home->lock >= 0) {
        unlink(in_home(home, BCJ_LOCK_NAME).text);
        close(home->lock);
        home->lock = -1;
    }
    bcj_path folder = home->path;
    for (size_t i = 0; *folder.text && i <= home->n_made_folders; i++) {
        rmdir(folder.text);
        folder = bcj_path_parent(folder.text);
    }
}
