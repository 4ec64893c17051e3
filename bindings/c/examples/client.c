// A player of the sample game, who greets the world, walks east, and reports what they saw.
//
//     client TOKEN

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

#include "game.h"

enum { STRIDES = 40, MAX_DRAWN = 1024 };

typedef struct Player {
    Game game;
    QmClient *client;
    QmSession session;
    QmOrigin origin;
    uint64_t strides;
    bool is_greeted;
    bool sees_all;
    // Where the engine would draw the avatar and everyone in view.
    QmLocal avatar;
    QmLocal drawn[MAX_DRAWN];
    size_t drawn_count;
    // The furthest that the prediction has been ahead of the world.
    double lead;
} Player;

static bool handle(Player *player, const QmEvent *event) {
    static const uint8_t greeting = GREET;
    switch (event->kind) {
    case QM_EVENT_KIND_EMBARKED:
        TRY(qm_client_send_command(player->client, (QmBytes){&greeting, 1}, NULL));
        break;
    case QM_EVENT_KIND_ANSWER:
        player->is_greeted = event->flag;
        break;
    case QM_EVENT_KIND_VIEW_COMPLETE:
        player->sees_all = true;
        break;
    case QM_EVENT_KIND_DISCONNECTED:
        fprintf(stderr, "%s\n", (const char *)event->body.data);
        break;
    default:
        break;
    }
    return true;
}

static bool walk(Player *player) {
    uint64_t due;
    TRY(qm_client_inputs_due(player->client, &due));
    for (; due > 0 && player->strides < STRIDES; due--, player->strides++) {
        Input east = {1, 0};
        TRY(qm_client_send_input(player->client, (QmBytes){&east, sizeof east}, 0, NULL));
    }
    return true;
}

// The avatar is drawn ahead of the world, and the others three ticks behind it.
static bool look(Player *player) {
    const QmView *view = qm_client_view(player->client);
    QmPosition predicted, committed, positions[MAX_DRAWN];
    TRY(qm_client_predicted_position(player->client, &predicted));
    TRY(qm_view_position(view, player->session.avatar, 0, &committed));
    if (predicted.x - committed.x > player->lead)
        player->lead = predicted.x - committed.x;

    // An engine adds the shift to whatever else is in its scene.
    QmLocal shift;
    TRY(qm_origin_follow(&player->origin, predicted, 1024, &shift));
    player->avatar = qm_origin_to_local(player->origin, predicted);

    QmQuery all = {.size = sizeof all, .time = player->session.time - 3};
    QmColumns columns = {.size = sizeof columns, .rows = MAX_DRAWN, .positions = positions};
    size_t count;
    TRY(qm_view_query(view, &all, &columns, &count));
    player->drawn_count = count < MAX_DRAWN ? count : MAX_DRAWN;
    for (size_t row = 0; row < player->drawn_count; row++)
        player->drawn[row] = qm_origin_to_local(player->origin, positions[row]);
    return true;
}

static bool frame(Player *player) {
    QmEvent event = {.size = sizeof event};
    do {
        TRY(qm_client_next_event(player->client, &event));
        if (!handle(player, &event))
            return false;
    } while (event.kind != QM_EVENT_KIND_NONE);
    TRY(qm_client_session(player->client, &player->session));
    return player->session.state != QM_SESSION_STATE_EMBARKED || (walk(player) && look(player));
}

static bool has_arrived(const Player *player) {
    return player->is_greeted && player->sees_all && player->session.inputs_applied == STRIDES;
}

static bool play(Player *player, const char *token) {
    const QmClass *classes[] = {player->game.wanderer, player->game.player};
    QmClientOptions options = {.size = sizeof options, .classes = classes, .class_count = 2};
    options.token = token;
    options.predict = steer;
    TRY(qm_client_connect(&options, &player->client));
    TRY(qm_client_lock(player->client));
    TRY(qm_client_focus_around(player->client, 145));
    TRY(qm_client_unlock(player->client));

    while (player->session.state != QM_SESSION_STATE_CLOSED && !has_arrived(player)) {
        TRY(qm_client_lock(player->client));
        bool is_well = frame(player);
        TRY(qm_client_unlock(player->client));
        if (!is_well)
            return false;
        // An engine draws here.
        thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: client TOKEN\n");
        return 2;
    }
    static Player player = {.session.size = sizeof(QmSession)};
    if (!game_declare(&player.game) || !play(&player, argv[1]))
        fprintf(stderr, "client: %s\n", qm_error_message());
    else if (has_arrived(&player))
        printf("{\"x\": %f, \"seen\": %zu, \"lead\": %f, \"corrections\": %" PRIu64 "}\n",
               qm_origin_to_world(player.origin, player.avatar).x, player.drawn_count, player.lead,
               player.session.corrections);
    qm_client_free(player.client);
    game_free(&player.game);
    return has_arrived(&player) ? EXIT_SUCCESS : EXIT_FAILURE;
}
