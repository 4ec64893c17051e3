// The sample game's classes, and the step that its nodes and clients share.

#ifndef GAME_H
#define GAME_H

#include "quadmesh.h"

// Returns false from the calling function if a call fails.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        if ((call) != QM_STATUS_OK)                                                                \
            return false;                                                                          \
    } while (0)

// A field is named by its place in the declaration. Both classes start with their gold.
enum { GOLD, BORN, STEPS, PATTERN, WANDERER_FIELDS };

// The first byte of a command.
enum { GREET, ADD_WANDERERS };

typedef struct Game {
    QmClass *wanderer;
    QmClass *player;
} Game;

// How far a player wants to move in one tick. The sample game's bytes are little-endian.
typedef struct Input {
    float dx;
    float dy;
} Input;

bool game_declare(Game *game);
void game_free(Game *game);

// Applies one input: on the node for good, and on the client as a prediction.
bool steer(void *user, QmSimulated *avatar, QmBytes bytes);

#endif
