// What the test programs share: checks, and two nodes and a client that one thread drives.
// Each program takes the daemon's mesh address, its address for clients, and the secret.

#ifndef RIG_H
#define RIG_H

#include <stddef.h>

#include "quadmesh.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == QM_STATUS_OK)
// The call fails with that status, and its message holds `words`.
#define FAILS(call, status, words) CHECK(failed(call, QM_STATUS_##status, words))
// Pumps until the condition holds. The test that runs the program bounds the wait.
#define UNTIL(condition)                                                                           \
    while (!(condition))                                                                           \
    pump()
// Makes one call on the client, while it is locked.
#define LOCKED(call)                                                                               \
    do {                                                                                           \
        OK(qm_client_lock(client));                                                                \
        OK(call);                                                                                  \
        OK(qm_client_unlock(client));                                                              \
    } while (0)
#define AWAIT(kind) await(QM_EVENT_KIND_##kind, 0)
#define AWAIT_OF(kind, entity) await(QM_EVENT_KIND_##kind, entity)

// An event, with copies of what it pointed to.
typedef struct Heard {
    QmEvent event;
    char body[64];
    char name[QM_NAME_SIZE];
    char target[QM_NAME_SIZE];
} Heard;

// Between pumps, `node` has a step open, `other` has none, and `client` is not locked.
extern QmNode *node, *other;
extern QmClient *client;
extern const char *mesh_address, *clients_address, *secret;

void check(bool holds, const char *what, const char *file, int line);
bool failed(QmStatus status, QmStatus expected, const char *words);
bool same(const char *first, const char *second);
QmBytes bytes_of(const char *text);
QmPlace at(double x, double y);

void read_arguments(int argc, char **argv);
QmNodeOptions node_options(const char *name, const QmClass *const *classes, size_t count);
QmClass *declare(QmClassOptions options);
// Replaces `client` with a new one for that player.
void log_in(const char *player, QmClientOptions options);

void open_step(QmNode *stepped);
// Commits, steps `other`, locks `client`, and opens the next step of `node`.
void pump(void);
// Takes the first event of a kind that any of them has had, about `entity` unless that is 0.
Heard await(QmEventKind kind, uint64_t entity);
void forget_events(void);
void free_rig(void);

#endif
