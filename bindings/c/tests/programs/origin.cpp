// A C++ program: the header compiles, its names link, and a far position survives a float.

#include <memory>

#include "quadmesh.h"

int main() {
    const QmField field{"hull", "u16", QM_AUDIENCE_EVERYONE};
    QmClassOptions options{};
    options.size = sizeof options;
    options.name = "ship";
    options.fields = &field;
    options.field_count = 1;
    options.step = [](void *, QmSimulated *, QmBytes) { return true; };
    QmClass *declared = nullptr;
    const QmStatus status = qm_class_new(&options, &declared);
    const std::unique_ptr<QmClass, decltype(&qm_class_free)> ship(declared, qm_class_free);

    const QmPosition far{4000000 + 1.0 / 256, 40, 0};
    QmOrigin origin = qm_origin_at({});
    const bool was_rounded = qm_origin_to_world(origin, qm_origin_to_local(origin, far)).x != far.x;
    QmLocal shift{};
    qm_origin_follow(&origin, far, 1024, &shift);
    const bool is_exact = qm_origin_to_world(origin, qm_origin_to_local(origin, far)).x == far.x;
    return status == QM_STATUS_OK && was_rounded && is_exact && shift.x == -4000000 ? 0 : 1;
}
