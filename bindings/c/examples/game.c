#include "game.h"

#include <math.h>
#include <string.h>

// In units a second. No input moves a player faster.
static const double TOP_SPEED = 2000;

bool game_declare(Game *game) {
    const QmField fields[] = {
        [GOLD] = {"gold", "i64", QM_AUDIENCE_PLAYER},
        [BORN] = {"born", "u64", QM_AUDIENCE_OWNER},
        [STEPS] = {"steps", "u64", QM_AUDIENCE_OWNER},
        [PATTERN] = {"pattern", "u8", QM_AUDIENCE_OWNER},
    };
    QmClassOptions options = {.size = sizeof options, .name = "wanderer", .fields = fields};
    options.field_count = WANDERER_FIELDS;
    TRY(qm_class_new(&options, &game->wanderer));
    options.name = "player";
    options.field_count = 1;
    TRY(qm_class_new(&options, &game->player));
    return true;
}

void game_free(Game *game) {
    qm_class_free(game->wanderer);
    qm_class_free(game->player);
}

bool steer(void *user, QmSimulated *avatar, QmBytes bytes) {
    (void)user;
    Input input;
    if (bytes.size != sizeof input)
        return true;
    memcpy(&input, bytes.data, sizeof input);
    double dx = input.dx, dy = input.dy;
    if (!isfinite(dx) || !isfinite(dy))
        return true;

    uint32_t tick_hz;
    QmPosition at;
    TRY(qm_simulated_tick_hz(avatar, &tick_hz));
    TRY(qm_simulated_position(avatar, &at));
    double share = fmin(TOP_SPEED / tick_hz / sqrt(dx * dx + dy * dy), 1);
    at.x += dx * share;
    at.y += dy * share;
    TRY(qm_simulated_set_position(avatar, at));
    return true;
}
