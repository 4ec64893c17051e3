// A node of the sample game, which can share a world with `quadmesh node`.
//
//     node NAME DAEMON KEY_FILE

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "game.h"

enum { STARTING_GOLD = 100, PAY_SECONDS = 2, MAX_PAYEES = 16, MAX_ADDED = 2000 };

// In units a second.
static const double WALK_SPEED = 5;

typedef struct Server {
    Game game;
    QmNode *node;
    const QmView *view;
    QmWorld world;
    // Arrays for the owned wanderers, kept from step to step.
    QmColumns herd;
} Server;

static volatile sig_atomic_t is_stopping;

static void stop(int number) {
    (void)number;
    is_stopping = 1;
}

// A well-mixed number. Chance that follows from an ID and a tick needs no state to hand over.
static uint64_t luck(uint64_t id, uint64_t salt) {
    uint64_t bits = (id * 0x9e3779b97f4a7c15u ^ salt) * 0xd1342543de82ef95u;
    return (bits ^ bits >> 32) * 0xd1342543de82ef95u >> 32;
}

static double share(uint64_t id, uint64_t salt) {
    return (double)luck(id, salt) / UINT32_MAX;
}

static QmPosition somewhere(const Server *server, uint64_t id, uint64_t salt) {
    QmPosition min = server->world.bounds.min, max = server->world.bounds.max;
    return (QmPosition){min.x + (max.x - min.x) * share(id, 2 * salt),
                        min.y + (max.y - min.y) * share(id, 2 * salt + 1), 0};
}

static bool earn_a_coin(Server *server, uint64_t id) {
    bool is_player;
    TRY(qm_view_is(server->view, id, server->game.player, &is_player));
    const QmClass *kind = is_player ? server->game.player : server->game.wanderer;
    QmValue gold;
    TRY(qm_view_get(server->view, id, kind, GOLD, &gold));
    TRY(qm_node_set(server->node, id, kind, GOLD, qm_int(gold.data.integer + 1)));
    return true;
}

static bool let_in(Server *server, const QmEvent *join) {
    QmPlace start = {somewhere(server, join->request, 0), QM_WORLD};
    double wish[2];
    if (join->body.size == sizeof wish) {
        memcpy(wish, join->body.data, sizeof wish);
        if (isfinite(wish[0]) && isfinite(wish[1]))
            start.position = (QmPosition){wish[0], wish[1], 0};
    }
    QmValue gold = qm_int(STARTING_GOLD);
    QmFields player = {server->game.player, &gold, 1};
    if (qm_node_accept_join(server->node, join->request, player, start, NULL) != QM_STATUS_OK)
        TRY(qm_node_reject(server->node, join->request, qm_error_message()));
    return true;
}

static bool obey(Server *server, const QmEvent *command) {
    const uint8_t *bytes = command->body.data;
    bool is_admin = command->entity == 0;
    uint32_t count = 0;
    if (is_admin && command->body.size == 2 + sizeof count && bytes[0] == ADD_WANDERERS)
        memcpy(&count, bytes + 2, sizeof count);
    bool is_greeting = command->body.size == 1 && bytes[0] == GREET;
    if (!is_greeting && (count == 0 || count > MAX_ADDED))
        return !qm_node_reject(server->node, command->request, "that is no command of this game");

    uint64_t ids[MAX_ADDED];
    for (uint32_t added = 0; added < count; added++) {
        QmValue fields[] = {qm_int(STARTING_GOLD), qm_uint(server->world.tick), qm_uint(0),
                            qm_uint(bytes[1])};
        QmFields wanderer = {server->game.wanderer, fields, WANDERER_FIELDS};
        QmPlace place = {somewhere(server, added, server->world.tick), QM_WORLD};
        if (qm_node_spawn(server->node, wanderer, place, &ids[added]) != QM_STATUS_OK) {
            // An order that is rejected has added none.
            while (added > 0)
                TRY(qm_node_despawn(server->node, ids[--added]));
            return !qm_node_reject(server->node, command->request, qm_error_message());
        }
    }
    return !qm_node_accept_command(server->node, command->request, (QmBytes){0});
}

static bool handle(Server *server, const QmEvent *event) {
    switch (event->kind) {
    case QM_EVENT_KIND_MESSAGE:
    case QM_EVENT_KIND_BOUNCE:
        return earn_a_coin(server, event->entity);
    case QM_EVENT_KIND_INPUT:
        return !qm_node_simulate(server->node, event->other, steer, NULL, event->body);
    case QM_EVENT_KIND_JOIN:
        return let_in(server, event);
    case QM_EVENT_KIND_COMMAND:
        return obey(server, event);
    default:
        return true;
    }
}

// Sends a coin to a neighbour, on whichever node. It leaves the purse in the same commit.
static bool pay(Server *server, uint64_t id, QmPosition at, QmValue *gold) {
    uint64_t ids[MAX_PAYEES];
    QmPlace centre = {at, QM_WORLD};
    QmQuery near = {.size = sizeof near, .centre = &centre, .radius = server->world.ghost_radius};
    QmColumns payees = {.size = sizeof payees, .rows = MAX_PAYEES, .ids = ids};
    size_t count;
    TRY(qm_view_query(server->view, &near, &payees, &count));
    if (count == 0 || gold->data.integer == 0)
        return true;
    uint64_t payee = ids[luck(id, server->world.tick) % (count < MAX_PAYEES ? count : MAX_PAYEES)];
    TRY(qm_node_send(server->node, id, (QmTarget){.entity = payee}, (QmBytes){0}, 0));
    *gold = qm_int(gold->data.integer - 1);
    return true;
}

// One tick of one wanderer, which heads for another goal each minute.
static bool wander(Server *server, uint64_t id, uint64_t tick, QmPosition *at, QmValue *fields) {
    uint64_t tick_hz = server->world.tick_hz;
    QmPosition goal = somewhere(server, id, tick / (60 * tick_hz));
    double dx = goal.x - at->x, dy = goal.y - at->y;
    double stride = fmin(WALK_SPEED / (double)tick_hz / hypot(dx, dy), 1);
    at->x += dx * stride;
    at->y += dy * stride;
    fields[STEPS] = qm_uint(fields[STEPS].data.natural + 1);
    return luck(id, ~tick) % (PAY_SECONDS * tick_hz) != 0 || pay(server, id, *at, &fields[GOLD]);
}

static void free_columns(QmColumns *columns) {
    free(columns->ids);
    free(columns->positions);
    free(columns->due);
    free(columns->values);
}

static void make_room(QmColumns *columns, size_t rows) {
    free_columns(columns);
    columns->rows = rows;
    columns->ids = calloc(rows, sizeof(uint64_t));
    columns->positions = calloc(rows, sizeof(QmPosition));
    columns->due = calloc(rows, sizeof(QmDue));
    columns->values = calloc(rows * WANDERER_FIELDS, sizeof(QmValue));
    if (!columns->ids || !columns->positions || !columns->due || !columns->values)
        abort();
}

// Reads every wanderer in one call, and writes them back in another. Numbers need no freeing.
static bool step_wanderers(Server *server) {
    QmQuery owned = {.size = sizeof owned, .of_class = server->game.wanderer, .is_owned = true};
    size_t count;
    TRY(qm_view_query(server->view, &owned, &server->herd, &count));
    if (count > server->herd.rows) {
        make_room(&server->herd, 2 * count);
        TRY(qm_view_query(server->view, &owned, &server->herd, &count));
    }
    QmColumns herd = server->herd;
    herd.rows = count;
    for (size_t row = 0; row < count; row++) {
        // If this wanderer makes the game fail, it is the one that is put in quarantine.
        TRY(qm_node_work_on(server->node, herd.ids[row]));
        QmDue due = herd.due[row];
        QmValue *fields = &herd.values[row * WANDERER_FIELDS];
        for (uint64_t tick = due.first; tick < due.first + due.count; tick++)
            if (!wander(server, herd.ids[row], tick, &herd.positions[row], fields))
                return false;
    }
    TRY(qm_node_work_on(server->node, 0));
    TRY(qm_node_update(server->node, server->game.wanderer, &herd));
    return true;
}

static bool step(Server *server) {
    TRY(qm_view_world(server->view, &server->world));
    QmEvent event = {.size = sizeof event};
    do {
        TRY(qm_node_next_event(server->node, &event));
        if (!handle(server, &event))
            return false;
    } while (event.kind != QM_EVENT_KIND_NONE);
    return step_wanderers(server);
}

// Steps until it is drained. After a signal, it also stops if no drain can finish.
static bool serve(Server *server) {
    for (bool was_well = true;;) {
        bool is_well = qm_node_check_link(server->node) == QM_STATUS_OK;
        if (was_well && !is_well)
            fprintf(stderr, "not connected, and trying again: %s\n", qm_error_message());
        was_well = is_well;
        bool is_open;
        TRY(qm_node_next_step(server->node, 100, &is_open));
        if (is_open && step(server)) {
            TRY(qm_node_commit(server->node, NULL));
        } else if (is_open) {
            fprintf(stderr, "dropping this step, and rejoining: %s\n", qm_error_message());
            TRY(qm_node_abort(server->node));
        }
        if (is_stopping)
            TRY(qm_node_drain(server->node));
        QmStanding standing = {.size = sizeof standing};
        TRY(qm_node_standing(server->node, &standing));
        bool is_stuck = standing.drain == QM_DRAIN_STATE_STUCK || !standing.is_connected;
        if (standing.drain == QM_DRAIN_STATE_DONE || (is_stopping && is_stuck))
            return true;
    }
}

static bool join(Server *server, const char *name, const char *daemon, const char *secret) {
    const QmClass *classes[] = {server->game.wanderer, server->game.player};
    QmNodeOptions options = {.size = sizeof options, .classes = classes, .class_count = 2};
    options.name = name;
    options.daemon = daemon;
    options.secret = secret;
    TRY(qm_node_connect(&options, &server->node));
    server->view = qm_node_view(server->node);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: node NAME DAEMON KEY_FILE\n");
        return 2;
    }
    FILE *key_file = fopen(argv[3], "r");
    if (!key_file) {
        perror(argv[3]);
        return 2;
    }
    char secret[128];
    secret[fread(secret, 1, sizeof secret - 1, key_file)] = 0;
    fclose(key_file);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);

    Server server = {.world.size = sizeof(QmWorld), .herd.size = sizeof(QmColumns)};
    bool is_well =
        game_declare(&server.game) && join(&server, argv[1], argv[2], secret) && serve(&server);
    if (!is_well)
        fprintf(stderr, "node: %s\n", qm_error_message());
    qm_node_free(server.node);
    game_free(&server.game);
    free_columns(&server.herd);
    return is_well ? 0 : 1;
}
