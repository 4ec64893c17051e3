// Spawns an entity with a field of every type under the key "c", and checks that the entities of
// the keys in its further arguments read the same. tests/bindings/specimen.rs is its twin.

#include <string.h>

#include "rig.h"

static const QmField FIELDS[] = {
    {"flag", "bool", QM_AUDIENCE_EVERYONE},
    {"tiny", "i8", QM_AUDIENCE_EVERYONE},
    {"small", "i16", QM_AUDIENCE_EVERYONE},
    {"medium", "i32", QM_AUDIENCE_EVERYONE},
    {"large", "i64", QM_AUDIENCE_EVERYONE},
    {"octet", "u8", QM_AUDIENCE_EVERYONE},
    {"word", "u16", QM_AUDIENCE_EVERYONE},
    {"double_word", "u32", QM_AUDIENCE_EVERYONE},
    {"quad_word", "u64", QM_AUDIENCE_EVERYONE},
    {"ratio", "f32", QM_AUDIENCE_EVERYONE},
    {"precise", "f64", QM_AUDIENCE_EVERYONE},
    {"heat", "Quantised<4>", QM_AUDIENCE_EVERYONE},
    {"way", "Vector", QM_AUDIENCE_EVERYONE},
    {"turn", "Rotation", QM_AUDIENCE_EVERYONE},
    {"title", "String", QM_AUDIENCE_GROUP},
    {"raw", "Blob", QM_AUDIENCE_PLAYER},
    {"friend", "EntityId", QM_AUDIENCE_NODES},
    {"home", "SpaceId", QM_AUDIENCE_NODES},
    {"absent", "u8", QM_AUDIENCE_NODES},
    {"present", "u8", QM_AUDIENCE_NODES},
    {"nameless", "String", QM_AUDIENCE_NODES},
    {"grid", "Vec<Vec<i16>>", QM_AUDIENCE_NODES},
    {"best", "{name: String, count: u16}", QM_AUDIENCE_NODES},
    {"bags", "BTreeMap<String, Vec<{name: String, count: u16}>>", QM_AUDIENCE_NODES},
    {"path", "Trail", QM_AUDIENCE_NODES},
};

static bool equal(const QmValue *ours, const QmValue *read) {
    if (ours->kind != read->kind || (ours->kind != QM_KIND_UNSET && ours->count != read->count))
        return false;
    switch (ours->kind) {
    case QM_KIND_UNSET:
        return true;
    case QM_KIND_TEXT:
    case QM_KIND_BYTES:
        return memcmp(ours->data.bytes, read->data.bytes, ours->count) == 0;
    case QM_KIND_LIST:
    case QM_KIND_MAP:
    case QM_KIND_RECORD:
        for (uint32_t index = 0; index < ours->count * (ours->kind == QM_KIND_MAP ? 2 : 1); index++)
            if (!equal(&ours->data.items[index], &read->data.items[index]))
                return false;
        return true;
    default:
        return memcmp(&ours->data, &read->data, sizeof ours->data) == 0;
    }
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    QmClass *specimen = declare(
        (QmClassOptions){.name = "specimen", .fields = FIELDS, .field_count = COUNT(FIELDS)});
    QmNodeOptions options = node_options("c", (const QmClass *[]){specimen}, 1);
    OK(qm_node_connect(&options, &node));
    open_step(node);

    QmValue row[] = {qm_int(1), qm_int(-2)}, grid[] = {qm_list(row, 2), qm_list(NULL, 0)};
    QmValue members[] = {qm_text("rope"), qm_uint(3)}, item = qm_record(members, 2);
    QmValue bags[] = {qm_text("left"), qm_list(&item, 1), qm_text("right"), qm_list(NULL, 0)};
    QmValue values[] = {
        qm_bool(true),
        qm_int(INT8_MIN),
        qm_int(INT16_MIN),
        qm_int(INT32_MIN),
        qm_int(INT64_MIN),
        qm_uint(UINT8_MAX),
        qm_uint(UINT16_MAX),
        qm_uint(UINT32_MAX),
        qm_uint(UINT64_MAX),
        qm_real(0.1f),
        qm_real(0.1),
        qm_real(-2.75),
        qm_vector(1, -2.5f, 0.1f),
        qm_rotation(0.5f, -0.5f, 0.5f, 0.5f),
        qm_text("Žluť 🦀"),
        qm_bytes("\0\xff\x07", 3),
        qm_entity(UINT64_MAX - 1),
        qm_uint(7),
        qm_unset(),
        qm_uint(0),
        qm_unset(),
        qm_list(grid, 2),
        item,
        qm_map(bags, 2),
    };
    QmFields state = {specimen, values, COUNT(values)};
    UNTIL(qm_node_spawn_keyed(node, "c", state, at(10, 10), 0) != QM_STATUS_FULL);

    for (int index = 4; index < argc; index++) {
        QmTarget key = {.kind = QM_TARGET_KIND_KEY, .name = argv[index]};
        OK(qm_node_watch(node, key));
        uint64_t id;
        UNTIL((OK(qm_node_watched(node, key, &id)), id != 0));
        QmValue read[COUNT(FIELDS)];
        OK(qm_view_read(qm_node_view(node), id, specimen, read, COUNT(read)));
        for (size_t field = 0; field < COUNT(values); field++)
            check(equal(&values[field], &read[field]), FIELDS[field].name, argv[index], 0);
        qm_values_free(read, COUNT(read));
    }
    free_rig();
    qm_class_free(specimen);
}
