// Changes a list and a map an item at a time, and checks what a client then sees.

#include "rig.h"

enum { QUEUE, STOCK, WAY };

static const QmField FIELDS[] = {
    [QUEUE] = {"queue", "Vec<u8>", QM_AUDIENCE_EVERYONE},
    [STOCK] = {"stock", "BTreeMap<String, String>", QM_AUDIENCE_EVERYONE},
    [WAY] = {"way", "Vector", QM_AUDIENCE_EVERYONE | QM_FAR},
};

static QmClass *shop;
static uint64_t id;

// The digits of the queue, as the client has it.
static uint64_t seen_queue(void) {
    QmValue queue = qm_unset();
    uint64_t digits = 0;
    LOCKED(qm_view_get(qm_client_view(client), id, shop, QUEUE, &queue));
    for (uint32_t index = 0; index < queue.count; index++)
        digits = 10 * digits + queue.data.items[index].data.natural;
    qm_values_free(&queue, 1);
    return digits;
}

static void lists(void) {
    for (uint64_t digit = 1; digit <= 5; digit++)
        OK(qm_node_push_item(node, id, shop, QUEUE, qm_uint(digit)));
    UNTIL(seen_queue() == 12345);
    OK(qm_node_set_item(node, id, shop, QUEUE, qm_uint(0), qm_uint(9)));
    OK(qm_node_insert_item(node, id, shop, QUEUE, 4, qm_uint(8)));
    OK(qm_node_remove_item(node, id, shop, QUEUE, qm_uint(3), NULL));
    UNTIL(seen_queue() == 92385);
    FAILS(qm_node_set_item(node, id, shop, QUEUE, qm_uint(5), qm_uint(1)), NOT_FOUND, "past the");
    FAILS(qm_node_set_item(node, id, shop, QUEUE, qm_int(-1), qm_uint(1)), WRONG_TYPE, "the key");
    FAILS(qm_node_push_item(node, id, shop, QUEUE, qm_uint(256)), WRONG_TYPE, "shop.queue");
    FAILS(qm_node_push_item(node, id, shop, WAY, qm_uint(1)), WRONG_TYPE, "no list or map");
}

static void maps(void) {
    QmValue item, key = qm_text("rope");
    bool is_there;
    size_t count;
    OK(qm_node_set_item(node, id, shop, STOCK, key, qm_text("frayed")));
    OK(qm_node_set_item(node, id, shop, STOCK, qm_text("axe"), qm_text("blunt")));
    OK(qm_node_get_item(node, id, shop, STOCK, key, &item, &is_there));
    CHECK(is_there && same(item.data.text, "frayed"));
    qm_values_free(&item, 1);
    for (int round = 0; round < 2; round++) {
        OK(qm_node_remove_item(node, id, shop, STOCK, key, &is_there));
        CHECK(is_there == (round == 0));
    }
    OK(qm_node_get_item(node, id, shop, STOCK, key, &item, &is_there));
    CHECK(!is_there && item.kind == QM_KIND_UNSET);
    qm_values_free(&item, 1);
    OK(qm_node_item_count(node, id, shop, STOCK, &count));
    CHECK(count == 1);
    FAILS(qm_node_push_item(node, id, shop, STOCK, key), WRONG_TYPE, "no list");
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    QmField hidden = {"plan", "u8", QM_AUDIENCE_OWNER | QM_FAR};
    QmClassOptions spy = {.size = sizeof spy, .name = "spy", .fields = &hidden, .field_count = 1};
    FAILS(qm_class_new(&spy, &shop), INVALID, "\"spy.plan\" is marked as far");
    CHECK(qm_vector_rounded(0.1f, 0, 0).data.parts[0] == 26 / 256.0f);

    shop =
        declare((QmClassOptions){.name = "shop", .fields = FIELDS, .field_count = COUNT(FIELDS)});
    const QmClass *classes[] = {shop};
    QmNodeOptions options = node_options("c", classes, 1);
    OK(qm_node_connect(&options, &node));
    open_step(node);
    log_in("ada", (QmClientOptions){.classes = classes, .class_count = 1});
    uint64_t join = AWAIT(JOIN).event.request;
    OK(qm_node_accept_join(node, join, (QmFields){shop, NULL, 0}, at(100, 100), &id));
    AWAIT(EMBARKED);
    lists();
    maps();
    free_rig();
    qm_class_free(shop);
}
