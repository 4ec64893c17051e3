#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEARD = 4096 };

QmNode *node, *other;
QmClient *client;
const char *mesh_address, *clients_address, *secret;

static Heard heard[MAX_HEARD];
static size_t heard_count;

void check(bool holds, const char *what, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s\nthe last error: %s\n", file, line, what, qm_error_message());
    _Exit(1);
}

bool failed(QmStatus status, QmStatus expected, const char *words) {
    return status == expected && strstr(qm_error_message(), words);
}

bool same(const char *first, const char *second) {
    return strcmp(first, second) == 0;
}

QmBytes bytes_of(const char *text) {
    return (QmBytes){text, strlen(text)};
}

QmPlace at(double x, double y) {
    return (QmPlace){{x, y, 0}, QM_WORLD};
}

void read_arguments(int argc, char **argv) {
    CHECK(argc >= 4);
    mesh_address = argv[1];
    clients_address = argv[2];
    secret = argv[3];
}

QmNodeOptions node_options(const char *name, const QmClass *const *classes, size_t count) {
    return (QmNodeOptions){.size = sizeof(QmNodeOptions),
                           .name = name,
                           .daemon = mesh_address,
                           .secret = secret,
                           .classes = classes,
                           .class_count = count};
}

QmClass *declare(QmClassOptions options) {
    QmClass *declared;
    options.size = sizeof options;
    OK(qm_class_new(&options, &declared));
    return declared;
}

void log_in(const char *player, QmClientOptions options) {
    char *token;
    OK(qm_client_free(client));
    OK(qm_token_new(secret, clients_address, player, bytes_of("ticket"), 600, &token));
    options.size = sizeof options;
    options.token = token;
    OK(qm_client_connect(&options, &client));
    qm_token_free(token);
}

static bool hear(const QmEvent *event) {
    if (event->kind == QM_EVENT_KIND_NONE)
        return false;
    CHECK(heard_count < MAX_HEARD);
    Heard *copy = &heard[heard_count++];
    copy->event = *event;
    snprintf(copy->body, sizeof copy->body, "%s", (const char *)event->body.data);
    snprintf(copy->name, sizeof copy->name, "%s", event->name);
    snprintf(copy->target, sizeof copy->target, "%s", event->target.name);
    return true;
}

void open_step(QmNode *stepped) {
    for (bool is_open = false; !is_open;)
        OK(qm_node_next_step(stepped, 1000, &is_open));
    QmEvent event = {.size = sizeof event};
    do {
        OK(qm_node_next_event(stepped, &event));
        if (event.kind == QM_EVENT_KIND_LOAD_TERRAIN)
            OK(qm_node_terrain_loaded(stepped, event.request));
    } while (hear(&event));
}

void pump(void) {
    OK(qm_node_commit(node, NULL));
    if (other) {
        open_step(other);
        OK(qm_node_commit(other, NULL));
    }
    if (client) {
        QmEvent event = {.size = sizeof event};
        OK(qm_client_lock(client));
        do
            OK(qm_client_next_event(client, &event));
        while (hear(&event));
        OK(qm_client_unlock(client));
    }
    open_step(node);
}

Heard await(QmEventKind kind, uint64_t entity) {
    fprintf(stderr, "waiting for an event of kind %u\n", kind);
    for (size_t index = 0;; index++) {
        UNTIL(index < heard_count);
        Heard found = heard[index];
        if (found.event.kind == kind && (entity == 0 || found.event.entity == entity)) {
            heard[index].event.kind = QM_EVENT_KIND_NONE;
            return found;
        }
    }
}

void forget_events(void) {
    heard_count = 0;
}

void free_rig(void) {
    OK(qm_client_free(client));
    OK(qm_node_free(other));
    OK(qm_node_free(node));
}
