// The game of tests/bindings/trouble.rs, whose player makes its node slow, and then makes it fail.
//
//     poison node NAME drop|crash MESH_ADDRESS CLIENTS_ADDRESS SECRET
//     poison client MESH_ADDRESS CLIENTS_ADDRESS SECRET

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

#include "rig.h"

enum { STEPS, IS_POISON, FIELDS, BYSTANDERS = 8, MAX_PAWNS = 2 * BYSTANDERS };

static QmClass *pawn;
static bool is_slow;

static void nap(long milliseconds) {
    thrd_sleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static bool is_command(const QmEvent *event, const char *word) {
    return event->kind == QM_EVENT_KIND_COMMAND && event->body.size == strlen(word) &&
           memcmp(event->body.data, word, event->body.size) == 0;
}

static bool handle(const QmEvent *event) {
    QmValue values[] = {qm_uint(0), qm_bool(false)};
    QmFields fresh = {pawn, values, FIELDS};
    if (event->kind == QM_EVENT_KIND_JOIN) {
        OK(qm_node_accept_join(node, event->request, fresh, at(100, 100), NULL));
        for (int count = 0; count < BYSTANDERS; count++)
            OK(qm_node_spawn(node, fresh, at(100, 100), NULL));
    } else if (event->kind == QM_EVENT_KIND_COMMAND) {
        is_slow = is_command(event, "slow");
        if (is_command(event, "poison"))
            OK(qm_node_set(node, event->entity, pawn, IS_POISON, qm_bool(true)));
        OK(qm_node_accept_command(node, event->request, (QmBytes){0}));
    }
    return !is_command(event, "fail");
}

// It reads the pawns first, so that a command's poison is committed before it takes effect.
static bool step(void) {
    uint64_t ids[MAX_PAWNS];
    QmDue due[MAX_PAWNS];
    QmValue values[MAX_PAWNS][FIELDS];
    QmQuery owned = {.size = sizeof owned, .of_class = pawn, .is_owned = true};
    QmColumns pawns = {.size = sizeof pawns, .rows = MAX_PAWNS, .ids = ids, .due = due};
    pawns.values = values[0];
    size_t count;
    OK(qm_view_query(qm_node_view(node), &owned, &pawns, &count));
    QmEvent event = {.size = sizeof event};
    do {
        OK(qm_node_next_event(node, &event));
        if (!handle(&event))
            return false;
    } while (event.kind != QM_EVENT_KIND_NONE);
    for (size_t row = 0; row < count; row++) {
        OK(qm_node_work_on(node, ids[row]));
        if (values[row][IS_POISON].data.natural)
            return false;
        QmValue steps = qm_uint(values[row][STEPS].data.natural + due[row].count);
        OK(qm_node_set(node, ids[row], pawn, STEPS, steps));
    }
    OK(qm_node_work_on(node, 0));
    if (is_slow)
        nap(40);
    return true;
}

static void serve(const char *name, bool crashes) {
    const QmClass *classes[] = {pawn};
    QmNodeOptions options = node_options(name, classes, 1);
    OK(qm_node_connect(&options, &node));
    for (bool is_open;;) {
        OK(qm_node_next_step(node, 1000, &is_open));
        if (is_open && step()) {
            OK(qm_node_commit(node, NULL));
        } else if (is_open) {
            fputs("the game fails\n", stderr);
            if (crashes)
                raise(SIGKILL);
            OK(qm_node_abort(node));
        }
    }
}

static QmSession session(void) {
    QmSession found = {.size = sizeof found};
    nap(5);
    LOCKED(qm_client_session(client, &found));
    return found;
}

static bool hears_of_quarantine(void) {
    QmEvent event = {.size = sizeof event};
    nap(5);
    OK(qm_client_lock(client));
    do
        OK(qm_client_next_event(client, &event));
    while (event.kind != QM_EVENT_KIND_NONE && event.kind != QM_EVENT_KIND_ANSWER);
    bool is_rejected = event.kind == QM_EVENT_KIND_ANSWER && !event.flag;
    CHECK(!is_rejected || strstr(event.body.data, "in quarantine"));
    OK(qm_client_unlock(client));
    return is_rejected;
}

static void play(void) {
    const QmClass *classes[] = {pawn};
    log_in("ada", (QmClientOptions){.classes = classes, .class_count = 1});
    while (session().state != QM_SESSION_STATE_EMBARKED) {
    }
    LOCKED(qm_client_send_command(client, bytes_of("slow"), NULL));
    while (session().time_rate == 1) {
    }
    CHECK(session().time_rate > 0);
    LOCKED(qm_client_send_command(client, bytes_of("fail"), NULL));
    while (!hears_of_quarantine()) {
    }
    LOCKED(qm_client_send_command(client, bytes_of("poison"), NULL));
    while (session().state != QM_SESSION_STATE_CLOSED) {
    }
    CHECK(session().reason == QM_DISCONNECT_REASON_QUARANTINED);
}

int main(int argc, char **argv) {
    read_arguments(4, argv + argc - 4);
    const QmField fields[] = {{"steps", "u64", QM_AUDIENCE_EVERYONE},
                              {"is_poison", "bool", QM_AUDIENCE_EVERYONE}};
    pawn = declare((QmClassOptions){.name = "pawn", .fields = fields, .field_count = FIELDS});
    if (same(argv[1], "node"))
        serve(argv[2], same(argv[3], "crash"));
    else
        play();
    free_rig();
}
