// A crop sets and cancels timers, falls asleep, and is woken by a farmer who comes near.

#include "rig.h"

enum { NAP_TICKS = 10 };

static QmClass *crop, *farmer;
static uint64_t id;

static uint64_t now(void) {
    QmWorld world = {.size = sizeof world};
    OK(qm_view_world(qm_node_view(node), &world));
    return world.tick;
}

static uint64_t timer(const char *name) {
    uint64_t tick;
    OK(qm_node_timer(node, id, name, &tick));
    return tick;
}

static bool cancel(const char *name) {
    bool was_set;
    OK(qm_node_cancel_timer(node, id, name, &was_set));
    return was_set;
}

static void timers(void) {
    static const char LONG[1025];
    uint64_t ripe = now() + 4;
    OK(qm_node_set_timer(node, id, "rot", ripe - 1, (QmBytes){0}));
    OK(qm_node_set_timer(node, id, "ripe", ripe, bytes_of("barley")));
    CHECK(timer("ripe") == ripe && timer("other") == 0);
    CHECK(cancel("rot") && !cancel("rot"));
    FAILS(qm_node_set_timer(node, id, "long", ripe, (QmBytes){LONG, 1025}), TOO_LARGE, "timer");
    FAILS(qm_node_set_timer(node, id, NULL, ripe, (QmBytes){0}), INVALID, "name is null");
    FAILS(qm_node_cancel_timer(node, id + 1, "ripe", NULL), NOT_OWNED, "");
    Heard fired = AWAIT_OF(TIMER, id);
    CHECK(same(fired.name, "ripe") && same(fired.body, "barley"));
    CHECK(now() >= ripe && timer("ripe") == 0);
}

// Two are due in one step, and the game cancels the second when it reads the first.
static void a_due_timer_is_cancelled(void) {
    OK(qm_node_set_timer(node, id, "first", 0, (QmBytes){0}));
    OK(qm_node_set_timer(node, id, "second", 0, (QmBytes){0}));
    OK(qm_node_commit(node, NULL));
    for (bool is_open = false; !is_open;)
        OK(qm_node_next_step(node, 1000, &is_open));
    QmEvent event = {.size = sizeof event};
    do {
        OK(qm_node_next_event(node, &event));
        CHECK(event.kind != QM_EVENT_KIND_NONE);
    } while (event.kind != QM_EVENT_KIND_TIMER);
    CHECK(same(event.name, "first") && cancel("second"));
    // A timer that fired twice, or though it was cancelled, would come before this one.
    OK(qm_node_set_timer(node, id, "last", now() + 2, (QmBytes){0}));
    CHECK(same(AWAIT_OF(TIMER, id).name, "last"));
}

static void sleep_and_wake(void) {
    uint64_t awake = now();
    CHECK(AWAIT_OF(LOST, id).event.flag);
    uint64_t asleep = now();
    UNTIL(now() >= asleep + NAP_TICKS);
    OK(qm_node_spawn(node, (QmFields){farmer, NULL, 0}, at(101, 100), NULL));
    uint64_t slept = AWAIT_OF(WOKE, id).event.slept;
    CHECK(slept >= NAP_TICKS && slept <= now() - awake);
    for (bool is_waiting = true; is_waiting; pump())
        OK(qm_node_is_waiting(node, id, &is_waiting));
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    crop = declare((QmClassOptions){.name = "crop", .sleeps = true});
    farmer = declare((QmClassOptions){.name = "farmer"});
    const QmClass *classes[] = {crop, farmer};
    QmNodeOptions options = node_options("c", classes, COUNT(classes));
    OK(qm_node_connect(&options, &node));
    open_step(node);
    AWAIT(WORLD_CREATED);
    OK(qm_node_spawn(node, (QmFields){crop, NULL, 0}, at(100, 100), &id));
    timers();
    a_due_timer_is_cancelled();
    sleep_and_wake();
    free_rig();
    qm_class_free(crop);
    qm_class_free(farmer);
}
