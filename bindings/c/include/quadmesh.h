// quadmesh nodes and clients for C11 and C++. docs/c.md is the guide.
//
// - A call that fails returns a QmStatus other than 0, and qm_error_message says why.
// - A pointer may be null only where its comment says so. Any other null gives an error. A pointer
//   that is not null must be good, and the library keeps none but a callback and its `user`.
// - Set the `size` of a struct that has one to its sizeof, and zero the members that you do not
//   use. A later library may add members to those, values to enums, and functions.
// - A node or a client may be used from any thread, by one at a time.
// - A callback may not use a node, a client or a view, and must return: no longjmp or exception.
// - qm_node_ calls take an open step, and qm_client_ calls a locked client, unless they say
//   otherwise.
// - No entity has the ID 0.


#ifndef QUADMESH_H
#define QUADMESH_H

// Made by cbindgen. To renew it: QUADMESH_BLESS=1 cargo test --workspace --test abi

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Add it to `QM_AUDIENCE_EVERYONE` with `|`, to have clients keep the field current even on the far
// entities of a crowd. If a class marks no field, that holds for all that everyone can read.
#define QM_FAR 256

// As a capacity, a weight or a priority: really 0, where 0 itself stands for the default of 1.
#define QM_NOTHING -1.0

// The space of the configured world.
#define QM_WORLD 0

// The space of a global, which has no position.
#define QM_NOWHERE 4294967295

// Room for the longest name and its NUL.
#define QM_NAME_SIZE 65

// What a call came to. Any value but 0 is a failure, which `qm_error_message` explains.
enum QmStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It was done.
  QM_STATUS_OK = 0,
  // An argument is null, not UTF-8, not finite, or malformed in another way.
  QM_STATUS_INVALID,
  // A value does not fit its field, or an entity is of another class.
  QM_STATUS_WRONG_TYPE,
  // It takes an open step, or a locked client.
  QM_STATUS_NOT_OPEN,
  // It cannot be done while a step is open, or while the client is locked.
  QM_STATUS_OPEN,
  // It was called from a callback, or another thread has the handle.
  QM_STATUS_BUSY,
  // The entity is not in view, or the list has no such item.
  QM_STATUS_NOT_FOUND,
  // The entity is a ghost, or is not on this node.
  QM_STATUS_NOT_OWNED,
  // The request has been answered, or is from an earlier step.
  QM_STATUS_STALE,
  // A body or an entity would outgrow its limit.
  QM_STATUS_TOO_LARGE,
  // There is no room now. There may be some a tick later.
  QM_STATUS_FULL,
  // The session or the node cannot do that in its present state.
  QM_STATUS_WRONG_STATE,
  // The daemon has turned this node away for good.
  QM_STATUS_REFUSED,
  // The game's callback returned false.
  QM_STATUS_CALLBACK,
  // The system gave no socket or thread.
  QM_STATUS_SYSTEM,
  // A bug in quadmesh. The handle can only be freed.
  QM_STATUS_INTERNAL,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmStatus QmStatus;
#else
typedef uint32_t QmStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where a session stands.
enum QmSessionState
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It has not been let in yet.
  QM_SESSION_STATE_CONNECTING = 0,
  // It is logged in, and its avatar is on its way. An admin stays so.
  QM_SESSION_STATE_JOINED,
  // It is playing.
  QM_SESSION_STATE_EMBARKED,
  // The game has left it with no avatar.
  QM_SESSION_STATE_SPECTATING,
  // It has lost its link, and is trying to resume.
  QM_SESSION_STATE_AWAY,
  // It is over. Joining again takes a new token and a new client.
  QM_SESSION_STATE_CLOSED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmSessionState QmSessionState;
#else
typedef uint32_t QmSessionState;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What an event tells, and which of its members are set. Pass over a kind that you do not know.
enum QmEventKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // There are no more events for now.
  QM_EVENT_KIND_NONE = 0,
  // Node: it has a new link, and owns nothing. No `LOST` comes for what it had.
  QM_EVENT_KIND_RESET,
  // Node: `qm_node_region` gives other cells.
  QM_EVENT_KIND_REGION_CHANGED,
  // Node: it now owns `entity`. `reason` is a `QmHandoffReason`.
  QM_EVENT_KIND_GAINED,
  // Node: the last commit released `entity`. With `flag`, it went to be parked or to sleep.
  QM_EVENT_KIND_LOST,
  // Node: the transfer `request` was granted if `flag`. If not, `reason` is a
  // `QmTransferRefusal`.
  QM_EVENT_KIND_TRANSFER,
  // Node: load the terrain in `area` of `space`, whose label is `name`. Then give `request` to
  // `qm_node_terrain_loaded`.
  QM_EVENT_KIND_LOAD_TERRAIN,
  // Node: the terrain of a `LOAD_TERRAIN` with the same members is needed no more.
  QM_EVENT_KIND_UNLOAD_TERRAIN,
  // Node: the watch of `target` finds `entity`, or 0. With `flag`, its player is online.
  QM_EVENT_KIND_WATCHED,
  // Node: the world is new. One node sees this, once.
  QM_EVENT_KIND_WORLD_CREATED,
  // Node: the player `name` has no avatar, and `body` is their token's data. Accept or reject
  // `request` in this step.
  QM_EVENT_KIND_JOIN,
  // Node: `entity` has the message `body` from `other`.
  QM_EVENT_KIND_MESSAGE,
  // Node: the message `body` from `entity` to `target` came back. `reason` is a
  // `QmBounceReason`.
  QM_EVENT_KIND_BOUNCE,
  // Node: `entity` has the mail `body` from outside the world.
  QM_EVENT_KIND_LETTER,
  // Node: `entity` asked for the key `name`, which `other` has. With `flag`, that one is new.
  QM_EVENT_KIND_KEYED,
  // Node: `entity` is now the avatar of the player `name`, or of none if that is empty.
  QM_EVENT_KIND_BOUND,
  // Node: the player `name`, who has no avatar, sent the command `body`. Accept or reject
  // `request` in this step.
  QM_EVENT_KIND_SPECTATOR,
  // Node: both ends of the message `body`, from `other` to `target`, are gone. For a letter,
  // `other` is 0.
  QM_EVENT_KIND_DEAD_LETTER,
  // Node: the avatar `entity`, or an admin if that is 0, sent the command `body`. Accept or
  // reject `request` in this step.
  QM_EVENT_KIND_COMMAND,
  // Node: the avatar `other` proposes to change `entity`, or with `flag` to make it, and perhaps
  // at `position`. Accept or reject `request` in this step.
  QM_EVENT_KIND_PROPOSAL,
  // Node: `reason` is the `QmPresence` of the player of `entity`. When they embark, `body` is
  // their token's data.
  QM_EVENT_KIND_PRESENCE,
  // Node: the avatar `entity` has the input `body`, which moves `other`: itself or its vehicle.
  // Its client was drawing the others at `time`.
  QM_EVENT_KIND_INPUT,
  // Node: as `KEYED`, but `entity` is gone, or has far too much unread mail.
  QM_EVENT_KIND_KEYED_RETURNED,
  // Node: no client acknowledged the notice `body` to the avatar `entity`.
  QM_EVENT_KIND_NOTICE_RETURNED,
  // Node: the player `target` was not added to the group `name`, for too many memberships.
  QM_EVENT_KIND_MEMBERSHIP_RETURNED,
  // Node: a kick left the tokens of the player `target` valid, as the world has too many kicks.
  QM_EVENT_KIND_KICK_RETURNED,
  // Node: `entity` has woken, and was not stepped for `slept` ticks. This comes before its other
  // mail and its timers.
  QM_EVENT_KIND_WOKE,
  // Node: the timer `name` of `entity` is due, and was set with `body`.
  QM_EVENT_KIND_TIMER,
  // Node, with the option `ghost_events`: `entity` is a ghost now. It may be one that this node
  // has just lost.
  QM_EVENT_KIND_GHOST_ENTERED,
  // Node, with the option `ghost_events`: `entity` is a ghost no more. It is too far, destroyed,
  // parked or asleep, or a `GAINED` follows. One that takes another version of its class leaves
  // and enters again.
  QM_EVENT_KIND_GHOST_LEFT,
  // Client: the daemon has taken the login, or resumed the session.
  QM_EVENT_KIND_JOINED = 256,
  // Client: the avatar `entity` is in view, and inputs can be sent.
  QM_EVENT_KIND_EMBARKED,
  // Client: the game has left the player with no avatar.
  QM_EVENT_KIND_SPECTATING,
  // Client: there is no link. `reason` is a `QmDisconnectReason`, and `body` explains it. With
  // `flag`, the client has given up. For a wrong game version, `name` is the right one, found
  // at `url`.
  QM_EVENT_KIND_DISCONNECTED,
  // Client: `entity` has come into view.
  QM_EVENT_KIND_ENTERED,
  // Client: `entity` has gone out of view, at `position`.
  QM_EVENT_KIND_LEFT,
  // Client: `entity` was despawned, at `position`.
  QM_EVENT_KIND_DESPAWNED,
  // Client: `entity` was teleported.
  QM_EVENT_KIND_TELEPORTED,
  // Client: another node simulates `entity`.
  QM_EVENT_KIND_OWNER_CHANGED,
  // Client: all that was in the first focus has arrived.
  QM_EVENT_KIND_VIEW_COMPLETE,
  // Client: a node says `body`, to the viewers of `entity` unless that is 0.
  QM_EVENT_KIND_NOTICE,
  // Client: the command `request` is answered and saved.
  QM_EVENT_KIND_DURABLE,
  // Client: the command or proposal `request` was accepted if `flag`. `body` is the reply, or
  // the reason for rejecting it.
  QM_EVENT_KIND_ANSWER,
  // Client: too few events were read, and some were dropped. Read the view afresh.
  QM_EVENT_KIND_OVERFLOWED,
  // Client: the game read the command or proposal `request`, and neither accepted nor rejected
  // it. Whatever it changed meanwhile has taken effect. No `ANSWER` comes.
  QM_EVENT_KIND_UNANSWERED,
  // Client: `entity` has another version of its class, in which a field that this build declares
  // is changed or absent. `body` names it. Reading that field fails in all such entities.
  QM_EVENT_KIND_OUTDATED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmEventKind QmEventKind;
#else
typedef uint32_t QmEventKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How far a node's drain has come.
enum QmDrainState
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Nobody has asked for one.
  QM_DRAIN_STATE_NONE = 0,
  // Its entities are on their way to other nodes.
  QM_DRAIN_STATE_UNDERWAY,
  // It owns nothing, and can stop.
  QM_DRAIN_STATE_DONE,
  // No other node can take its entities. If it stops, they wait in the daemon.
  QM_DRAIN_STATE_STUCK,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmDrainState QmDrainState;
#else
typedef uint32_t QmDrainState;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What became of a commit.
enum QmDurability
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It is too many links ago, or the world has been replaced since.
  QM_DURABILITY_UNKNOWN = 0,
  // A crash of the daemon could still undo it.
  QM_DURABILITY_PENDING,
  // It is saved, so no crash can undo it.
  QM_DURABILITY_DURABLE,
  // It never took effect, or a crash undid it.
  QM_DURABILITY_LOST,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmDurability QmDurability;
#else
typedef uint32_t QmDurability;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Whether a player is connected.
enum QmOnline
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The player is not watched, or the watch has not been answered yet.
  QM_ONLINE_UNKNOWN = 0,
  // They are not.
  QM_ONLINE_NO,
  // They are.
  QM_ONLINE_YES,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmOnline QmOnline;
#else
typedef uint32_t QmOnline;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Who can read a field, besides the node that owns its entity.
enum QmAudience
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Other nodes, and every client that sees the entity.
  QM_AUDIENCE_EVERYONE = 1,
  // Other nodes, its own player, and the group that it is shared with.
  QM_AUDIENCE_GROUP,
  // Other nodes, and the player whose avatar or vehicle it is.
  QM_AUDIENCE_PLAYER,
  // Other nodes.
  QM_AUDIENCE_NODES,
  // Nobody.
  QM_AUDIENCE_OWNER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmAudience QmAudience;
#else
typedef uint32_t QmAudience;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a message came back.
enum QmBounceReason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // One that this library has no name for.
  QM_BOUNCE_REASON_OTHER = 0,
  // Its target does not exist, or was despawned before it read the message.
  QM_BOUNCE_REASON_MISSING,
  // Its target's mailbox is full.
  QM_BOUNCE_REASON_FULL,
  // Its deadline passed before it was read.
  QM_BOUNCE_REASON_EXPIRED,
  // It made the game fail and was quarantined, and an operator has deleted it.
  QM_BOUNCE_REASON_QUARANTINED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmBounceReason QmBounceReason;
#else
typedef uint32_t QmBounceReason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a client has no link. From `PROTOCOL` on, the daemon turned it away or closed the link.
enum QmDisconnectReason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // One that this library has no name for.
  QM_DISCONNECT_REASON_OTHER = 0,
  // No daemon answers at the token's addresses.
  QM_DISCONNECT_REASON_UNREACHABLE,
  // None of the token's host names has an address yet.
  QM_DISCONNECT_REASON_UNRESOLVED,
  // The daemon has another secret than the one that made the token.
  QM_DISCONNECT_REASON_WRONG_IDENTITY,
  // The daemon fell silent or restarted, or the link broke.
  QM_DISCONNECT_REASON_LOST,
  // The two ends have no version of the protocol in common.
  QM_DISCONNECT_REASON_PROTOCOL,
  // The token is wrong, expired or used up.
  QM_DISCONNECT_REASON_CREDENTIAL,
  // This version of the game is not accepted.
  QM_DISCONNECT_REASON_GAME_VERSION,
  // There is no room for it now.
  QM_DISCONNECT_REASON_FULL,
  // It sent what it may not.
  QM_DISCONNECT_REASON_MALFORMED,
  // It was silent, or too far behind.
  QM_DISCONNECT_REASON_OVERDUE,
  // The game rejected the join, or despawned the avatar.
  QM_DISCONNECT_REASON_GAME,
  // The player logged in again elsewhere.
  QM_DISCONNECT_REASON_REPLACED,
  // An operator or the game ended the session.
  QM_DISCONNECT_REASON_KICKED,
  // The session that it wanted to resume has ended.
  QM_DISCONNECT_REASON_SESSION_ENDED,
  // The daemon is stopping.
  QM_DISCONNECT_REASON_STOPPING,
  // It chose to go.
  QM_DISCONNECT_REASON_LEFT,
  // It sent more than a client may.
  QM_DISCONNECT_REASON_FLOODING,
  // It did not acknowledge its first view in time.
  QM_DISCONNECT_REASON_BASELINE,
  // Its classes do not fit the world's.
  QM_DISCONNECT_REASON_REGISTRATION,
  // The player's avatar, join or commands made the game fail, and are in quarantine.
  QM_DISCONNECT_REASON_QUARANTINED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmDisconnectReason QmDisconnectReason;
#else
typedef uint32_t QmDisconnectReason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a node gained an entity.
enum QmHandoffReason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // One that this library has no name for.
  QM_HANDOFF_REASON_OTHER = 0,
  // It moved into this node's region.
  QM_HANDOFF_REASON_CROSSING,
  // The balancer moved the cell that it is in.
  QM_HANDOFF_REASON_REBALANCE,
  // Its owner is draining.
  QM_HANDOFF_REASON_DRAIN,
  // Its owner died, or it had none.
  QM_HANDOFF_REASON_RECOVERY,
  // The game asked for it.
  QM_HANDOFF_REASON_REQUEST,
  // It woke from sleep, or its player came back.
  QM_HANDOFF_REASON_WAKE,
  // The config sets `handoff.force_every`.
  QM_HANDOFF_REASON_FORCED,
  // It was spawned with a key, and this is its first owner.
  QM_HANDOFF_REASON_SPAWN,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmHandoffReason QmHandoffReason;
#else
typedef uint32_t QmHandoffReason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Which member of a value's `data` holds it.
enum QmKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Never set, or not visible: Rust's `None`. It fits every type. When it is read, `data` and
  // `count` hold the type's zero or empty value; when it is written, they are ignored.
  QM_KIND_UNSET = 0,
  // `natural` is 0 or 1.
  QM_KIND_BOOL,
  // `integer`.
  QM_KIND_INT,
  // `natural`.
  QM_KIND_UINT,
  // `real`, for `f32`, `f64` and `Quantised`.
  QM_KIND_REAL,
  // The first three `parts`.
  QM_KIND_VECTOR,
  // The four `parts` of a unit quaternion: x, y, z, w.
  QM_KIND_ROTATION,
  // `count` bytes of UTF-8 at `text`. When it is read, a NUL follows them.
  QM_KIND_TEXT,
  // `count` `bytes`.
  QM_KIND_BYTES,
  // `natural` is an entity's ID, which may outlive the entity.
  QM_KIND_ENTITY,
  // `count` `items`.
  QM_KIND_LIST,
  // `count` entries, and so twice as many `items`: a key, its value, the next key.
  QM_KIND_MAP,
  // `count` `items`: the members, in the order of their declaration.
  QM_KIND_RECORD,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmKind QmKind;
#else
typedef uint32_t QmKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What became of a player.
enum QmPresence
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // One that this library has no name for.
  QM_PRESENCE_OTHER = 0,
  // They have logged in, or resumed, and are playing.
  QM_PRESENCE_EMBARKED,
  // Their link is lost. Unless they resume, the avatar is parked after the grace period.
  QM_PRESENCE_AWAY,
  // Their session has ended. The avatar is parked after the grace period.
  QM_PRESENCE_LEFT,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmPresence QmPresence;
#else
typedef uint32_t QmPresence;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a `QmTarget` names its entity.
enum QmTargetKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The entity whose ID is `entity`.
  QM_TARGET_KIND_ENTITY = 0,
  // The entity that was spawned with the key `name`.
  QM_TARGET_KIND_KEY,
  // The avatar of the player `name`.
  QM_TARGET_KIND_PLAYER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmTargetKind QmTargetKind;
#else
typedef uint32_t QmTargetKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a transfer was refused.
enum QmTransferRefusal
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // One that this library has no name for.
  QM_TRANSFER_REFUSAL_OTHER = 0,
  // An earlier request has one of the entities, or another node holds one.
  QM_TRANSFER_REFUSAL_BUSY,
  // One of the entities is gone, or parked.
  QM_TRANSFER_REFUSAL_MISSING,
  // The node is unknown or draining, refused the offer, or does not know a class.
  QM_TRANSFER_REFUSAL_UNWILLING,
  // The entities did not arrive in time.
  QM_TRANSFER_REFUSAL_TIMED_OUT,
  // They arrived, but attaching them would make a loop or too large a group.
  QM_TRANSFER_REFUSAL_UNATTACHABLE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum QmTransferRefusal QmTransferRefusal;
#else
typedef uint32_t QmTransferRefusal;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A declared class. Any thread may use it.
typedef struct QmClass QmClass;

// A player's one connection to the whole world.
typedef struct QmClient QmClient;

// A game server's place in the mesh.
typedef struct QmNode QmNode;

// The entity that a callback may change, until it returns.
typedef struct QmSimulated QmSimulated;

// What a node sees while a step is open, or a client while it is locked.
typedef struct QmView QmView;

// UTF-8 that ends with a NUL.
typedef const char *QmText;

// One field of a class. Other calls name it by its index among the class's fields.
typedef struct QmField {
  QmText name;
  // As in Rust: `bool`, `i8` to `i64`, `u8` to `u64`, `f32`, `f64`, `Quantised<STEPS>`,
  // `Vector`, `Rotation`, `String`, `Blob`, `EntityId`, `SpaceId`, `Trail`, `Vec<T>`,
  // `BTreeMap<K, V>`, or a record: `{name: T, other: U}`.
  QmText type;
  // A `QmAudience`, and perhaps `QM_FAR`.
  uint32_t audience;
} QmField;

// Bytes that the mesh does not look into. `data` may be null if `size` is 0.
typedef struct QmBytes {
  const void *data;
  size_t size;
} QmBytes;

// Applies an input to an entity. A node and a client run the same one. False tells of a failure.
typedef bool (*QmStep)(void *user, struct QmSimulated *entity, struct QmBytes input);

// A value's contents. Its `QmKind` says which member holds them.
typedef union QmData {
  int64_t integer;
  uint64_t natural;
  double real;
  float parts[4];
  const char *text;
  const uint8_t *bytes;
  const struct QmValue *items;
} QmData;

// A field's value. One that the game makes only points to the game's memory. One that is read
// owns its contents, until `qm_values_free`.
typedef struct QmValue {
  // A `QmKind`.
  uint32_t kind;
  uint32_t count;
  union QmData data;
  // The library's own. It is 0 in a value that the game makes.
  uint64_t storage;
} QmValue;

// Sets the fields of `entity`, which start unset, from those of the previous version. `old` lasts
// for the call. On false, the entity keeps its version.
typedef bool (*QmMigration)(void *user, const struct QmValue *old, struct QmSimulated *entity);

// All that a class is. Only `name` is required.
typedef struct QmClassOptions {
  size_t size;
  QmText name;
  const struct QmField *fields;
  size_t field_count;
  // What one entity adds to its node's load. By default 1.
  double weight;
  // Its claim on a client's bytes in a crowd. By default 1.
  double priority;
  // How far from such an entity its owner has ghosts, if further than the world's radius.
  double ghost_radius;
  // Raise it when a field is renamed, retyped or dropped. By default 1.
  uint32_t version;
  // Whether its entities are never stored, and stay with their spawners.
  bool is_transient;
  // Makes the class deterministic: the library runs this for each tick, with an empty input,
  // on the owner and on every client. A client runs it on the connection's own thread.
  QmStep step;
  // The version before, whose entities `migrate` turns into this one.
  const struct QmClass *previous;
  QmMigration migrate;
  // For `step` and `migrate`. It must outlive every node and client that has the class.
  void *user;
  // Whether its entities leave their node and the daemon's memory while nothing needs them.
  bool sleeps;
} QmClassOptions;

// What a client says about itself. Only `token` is required.
typedef struct QmClientOptions {
  size_t size;
  // A connect token, from the game's login service.
  QmText token;
  // The classes whose fields it reads.
  const struct QmClass *const *classes;
  size_t class_count;
  QmText game_version;
  // Applies each input to the avatar at once. It runs inside the calls that send an input or
  // read the prediction, and so on the game's thread. What it returns is ignored.
  QmStep predict;
  // For `predict`.
  void *user;
} QmClientOptions;

// In world units. The quadtree divides `x` and `y`; `z` is height.
typedef struct QmPosition {
  double x;
  double y;
  double z;
} QmPosition;

// A lower and an upper corner.
typedef struct QmBox {
  struct QmPosition min;
  struct QmPosition max;
} QmBox;

// The fields of one entity, in the order of their declaration. Those past `count` are unset.
typedef struct QmFields {
  const struct QmClass *of_class;
  const struct QmValue *values;
  size_t count;
} QmFields;

// How a session stands. What is not known yet is 0.
typedef struct QmSession {
  size_t size;
  QmSessionState state;
  // Once it is closed: a `QmDisconnectReason`.
  uint32_t reason;
  uint64_t avatar;
  // What the inputs move: the avatar, or the vehicle that it drives.
  uint64_t driven;
  // The frame that should be arriving now, with its fraction. Draw others 3 ticks before it.
  double time;
  // To the daemon and back.
  double round_trip_seconds;
  // Snapshots applied.
  uint64_t snapshots;
  // Their bytes.
  uint64_t payload_bytes;
  // The entities that they carried.
  uint64_t entity_updates;
  // Times that the world showed another avatar than was predicted.
  uint64_t corrections;
  // Times that it resumed after a lost link.
  uint64_t reconnects;
  // The number of the last input that a snapshot has shown.
  uint64_t inputs_applied;
  // How fast the world's clock runs: 1, or less while overload has slowed it. `time` and
  // `qm_client_inputs_due` follow it. Scale the game's own animations by it.
  double time_rate;
} QmSession;

// What a message or a watch is for.
typedef struct QmTarget {
  uint64_t entity;
  QmText name;
  // A `QmTargetKind`.
  uint32_t kind;
} QmTarget;

// Something that happened. `QmEventKind` says what each member means; the others are 0 or empty.
// Its pointers are never null, and last until the step ends or the client is unlocked.
typedef struct QmEvent {
  size_t size;
  QmEventKind kind;
  uint32_t reason;
  uint64_t entity;
  uint64_t other;
  uint64_t request;
  double time;
  struct QmPosition position;
  struct QmBox area;
  struct QmTarget target;
  // A NUL follows it.
  struct QmBytes body;
  QmText name;
  QmText url;
  uint32_t space;
  bool flag;
  bool has_position;
  uint64_t slept;
} QmEvent;

// The point of the world that an engine with 32-bit floats calls zero.
typedef struct QmOrigin {
  struct QmPosition position;
} QmOrigin;

// A position as the engine has it.
typedef struct QmLocal {
  float x;
  float y;
  float z;
} QmLocal;

// The ticks that an entity has not been stepped through: `count` of them, from `first`. Run the
// game once for each. It is usually one, and more after a slow frame or a node's death.
typedef struct QmDue {
  uint64_t first;
  uint64_t count;
} QmDue;

// The caller's arrays, with a row for each entity. Those that are null are left out.
typedef struct QmColumns {
  size_t size;
  // For a query, the rows that each array has room for. For an update, those that are filled.
  size_t rows;
  uint64_t *ids;
  struct QmPosition *positions;
  struct QmDue *due;
  // All fields of the first row, then of the second. It takes a class.
  struct QmValue *values;
  // The names of their classes, in `QM_NAME_SIZE` bytes for each row. An update ignores them.
  char *class_names;
} QmColumns;

// Names one commit, to ask later whether it is saved.
typedef struct QmCommitId {
  uint64_t link;
  uint64_t tick;
} QmCommitId;

// How a node stands in the mesh.
typedef struct QmStanding {
  size_t size;
  QmDrainState drain;
  // Whether it has a link to the daemon.
  bool is_connected;
  // Whether it had a cell or an entity at its last step.
  bool is_in_use;
} QmStanding;

// A position in a space.
typedef struct QmPlace {
  struct QmPosition position;
  uint32_t space;
} QmPlace;

// What a node says about itself. `name`, `daemon` and `secret` are required.
typedef struct QmNodeOptions {
  size_t size;
  // No two connected nodes have the same.
  QmText name;
  // The daemon's mesh address, or several with commas between them.
  QmText daemon;
  // The text of the daemon's key file.
  QmText secret;
  // It is given only entities of these classes, and of their previous versions.
  const struct QmClass *const *classes;
  size_t class_count;
  // Its share of the load. By default 1; with `QM_NOTHING` it is a service, and has no cells.
  double capacity;
  // If set, it loads terrain in squares of this side, and gets `QM_EVENT_KIND_LOAD_TERRAIN`.
  double terrain;
  // If set, it has cells only in there.
  const struct QmBox *area;
  QmText game_version;
  // The game's name. A world keeps it, and refuses the nodes of a game with another.
  QmText game;
  // The REST port of the Agones sidecar. By default `AGONES_SDK_HTTP_PORT`, if that is set.
  uint32_t agones_port;
  // Set it if the game reports to Agones by itself.
  bool ignores_agones;
  // If set, it gets `QM_EVENT_KIND_GHOST_ENTERED` and `QM_EVENT_KIND_GHOST_LEFT`.
  bool ghost_events;
} QmNodeOptions;

// Entities by their IDs. `ids` may be null if `count` is 0.
typedef struct QmIds {
  const uint64_t *ids;
  size_t count;
} QmIds;

// Which entities to find. With only its `size` set, it finds all.
typedef struct QmQuery {
  size_t size;
  const struct QmClass *of_class;
  // If set, only those within `radius` of it, on the ground. On a node, the whole circle must be
  // within the ghost radius of an owned entity: its class's, or the world's if that is larger.
  const struct QmPlace *centre;
  double radius;
  // The time of the positions that are given, as for `qm_view_position`.
  double time;
  // Only those that this node owns.
  bool is_owned;
} QmQuery;

// The world's clock and size. On a client, all is 0 until it has joined.
typedef struct QmWorld {
  size_t size;
  // A node's step, or the newest frame that a client has.
  uint64_t tick;
  // Rises each time the daemon starts. After a crash, ticks that were not saved come again.
  uint64_t term;
  struct QmBox bounds;
  // On a node: how far from its own entities it has every ghost.
  double ghost_radius;
  // Ticks in a second of game time. Under overload that second may last longer.
  uint32_t tick_hz;
} QmWorld;

// All about an entity but its fields. What it does not have is 0 or empty.
typedef struct QmEntity {
  size_t size;
  struct QmPlace place;
  // What it is attached to.
  uint64_t parent;
  // On its owner: the ticks to step it through.
  struct QmDue due;
  // On a client: the last frame that carried it.
  uint64_t frame;
  // The last tick that it was stepped to; on a client, as of that frame. A ghost is usually one
  // tick behind the step, and more while its owner is slow or gone.
  uint64_t tick;
  // On a client: a number for the node that simulates it.
  uint32_t node;
  // Whether this node may change it. On a node, any other is a ghost.
  bool is_owned;
  char class_name[QM_NAME_SIZE];
  // On a node: the key that it was spawned with.
  char key[QM_NAME_SIZE];
  // On a node: whose avatar it is.
  char player[QM_NAME_SIZE];
} QmEntity;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Declares a class. It is the same class as one of that name and those fields in any language.
QmStatus qm_class_new(const struct QmClassOptions *options, struct QmClass **declared);

// Nodes and clients keep their own copies of a class. Null is ignored.
void qm_class_free(struct QmClass *declared);

// Returns at once. The client logs in in the background, and resumes by itself after a lost link.
QmStatus qm_client_connect(const struct QmClientOptions *options, struct QmClient **client);

// Logs in as an admin, at the daemon's address for clients. An admin has no avatar and sees
// nothing, and its commands go to one of the nodes.
QmStatus qm_client_connect_as_admin(QmText daemon, QmText secret, struct QmClient **client);

// Leaves, and frees it, locked or not. Null is ignored.
QmStatus qm_client_free(struct QmClient *client);

// Its view, which lasts as long as the client. Null gives null.
const struct QmView *qm_client_view(const struct QmClient *client);

// Makes the connection stand still until `qm_client_unlock`, so that all calls between the two
// see one frame. Unlock it before drawing.
QmStatus qm_client_lock(const struct QmClient *client);

// Lets the connection go on, and sends what was given to it. Only the thread that locked it can.
QmStatus qm_client_unlock(const struct QmClient *client);

// Looks at the square that reaches `radius` from the avatar. With no focus, it sees only that.
QmStatus qm_client_focus_around(const struct QmClient *client, double radius);

// Looks at a box, as far as that is near the avatar.
QmStatus qm_client_focus_between(const struct QmClient *client, struct QmBox area);

// Looks at nothing but the avatar and what the game keeps in its view.
QmStatus qm_client_clear_focus(const struct QmClient *client);

// Asks for at most `hz` frames a second; with 0, for all of them.
QmStatus qm_client_set_rate(const struct QmClient *client, uint32_t hz);

// How many inputs to send now, to keep up with the world's clock.
QmStatus qm_client_inputs_due(const struct QmClient *client, uint64_t *count);

// Sends an input, and predicts it. `shown` is the time at which others were being drawn, or 0 for
// the newest frame. `number` may be null.
QmStatus qm_client_send_input(const struct QmClient *client,
                              struct QmBytes input,
                              double shown,
                              uint64_t *number);

// Where the avatar or its vehicle will be once the world has applied every input.
QmStatus qm_client_predicted_position(const struct QmClient *client, struct QmPosition *position);

// Where to draw it now. It glides from one input's outcome to the next, so it is up to a tick
// behind the predicted position, and it takes up a correction over about a quarter of a second.
QmStatus qm_client_smoothed_position(const struct QmClient *client, struct QmPosition *position);

// One of its fields, as it will be once the world has applied every input.
QmStatus qm_client_predicted(const struct QmClient *client,
                             const struct QmClass *of_class,
                             uint32_t field,
                             struct QmValue *value);

// Sends a command, which is carried out once and in order. A `QM_EVENT_KIND_ANSWER` or a
// `QM_EVENT_KIND_UNANSWERED` with this `request` follows. That may be null.
QmStatus qm_client_send_command(const struct QmClient *client,
                                struct QmBytes body,
                                uint64_t *request);

// Proposes that an entity in view take these fields, and `position` unless that is null. Start
// from `qm_view_read`: the fields that differ from it are proposed. The view shows the change at
// once, and an answer follows as for a command.
QmStatus qm_client_propose(const struct QmClient *client,
                           uint64_t id,
                           struct QmFields fields,
                           const struct QmPosition *position,
                           uint64_t *request);

// Proposes a new entity, which is in view at once and will have `id`. Either result may be null.
QmStatus qm_client_propose_spawn(const struct QmClient *client,
                                 struct QmFields fields,
                                 struct QmPosition position,
                                 uint64_t *request,
                                 uint64_t *id);

// Ends the session. The avatar is parked after the world's grace period.
QmStatus qm_client_leave(const struct QmClient *client);

// How the session stands now.
QmStatus qm_client_session(const struct QmClient *client, struct QmSession *session);

// The next event, or one of `QM_EVENT_KIND_NONE`.
QmStatus qm_client_next_event(const struct QmClient *client, struct QmEvent *event);

// Frees the contents of values that were read, and leaves them unset. A number, a vector, a
// rotation and a value that the game made have none, and need not be freed.
void qm_values_free(struct QmValue *values, size_t count);

// An origin at the whole units nearest to `position`, so that the world's grid stays exact.
struct QmOrigin qm_origin_at(struct QmPosition position);

// A position of the world, for the engine.
struct QmLocal qm_origin_to_local(struct QmOrigin origin, struct QmPosition position);

// A position of the engine, for the world.
struct QmPosition qm_origin_to_world(struct QmOrigin origin, struct QmLocal local);

// Moves the origin to `focus` if that is more than `reach` away on an axis. `shift` is what to
// add to every local position: zero if it stayed.
QmStatus qm_origin_follow(struct QmOrigin *origin,
                          struct QmPosition focus,
                          double reach,
                          struct QmLocal *shift);

// Fills `columns` as `qm_view_query` does, with the other entities within `radius` of it on the
// ground, in the order of their IDs. `of_class` may be null, for those of any class. Their `due`
// is 0. On a node it fails if `radius` is over the ghost radius.
//
// A client has those in its view, as of the last snapshot. So it predicts exactly around what
// stands still, and roughly around what moves. A deterministic step must not call this.
QmStatus qm_simulated_nearby(struct QmSimulated *entity,
                             double radius,
                             const struct QmClass *of_class,
                             const struct QmColumns *columns,
                             size_t *count);

// What `qm_simulated_nearby` finds around an owned entity, outside a callback.
QmStatus qm_node_nearby(const struct QmNode *node,
                        uint64_t id,
                        double radius,
                        const struct QmClass *of_class,
                        const struct QmColumns *columns,
                        size_t *count);

// Leaves the mesh, which hands what it owns to other nodes as of its last commit. Drain it first
// to make that seamless. An open step is aborted. Null is ignored.
QmStatus qm_node_free(struct QmNode *node);

// Its view, which lasts as long as the node. Null gives null.
const struct QmView *qm_node_view(const struct QmNode *node);

// Waits up to `milliseconds` for the next tick, and opens a step if it came. An engine that has
// its own loop passes 0. Read the step's events, step its entities, and commit. Agones is told
// that the node is healthy for as long as this is called.
QmStatus qm_node_next_step(const struct QmNode *node, uint32_t milliseconds, bool *is_open);

// Says that the game now runs its code for an owned entity, or with 0 for none. That lasts until
// the next such call, the next event or the step's end. If the game aborts the step, crashes or
// hangs meanwhile, that entity is blamed, and after a second failure it is put in quarantine.
QmStatus qm_node_work_on(const struct QmNode *node, uint64_t id);

// Whether an owned entity sits this step out, as the sleepers near it are still being read from
// the store. It has no tick due, and gets no mail and no timer.
QmStatus qm_node_is_waiting(const struct QmNode *node, uint64_t id, bool *is_waiting);

// Ends the step. All that it did takes effect at once, or not at all. `commit` may be null.
QmStatus qm_node_commit(const struct QmNode *node, struct QmCommitId *commit);

// Ends the step with no effect. The node gives up its entities as of its last commit, and rejoins.
// The last event, or the entity of `qm_node_work_on`, is blamed, so call it before going on.
QmStatus qm_node_abort(const struct QmNode *node);

// What committing the open step will give.
QmStatus qm_node_commit_id(const struct QmNode *node, struct QmCommitId *commit);

// Between steps: how the node stands.
QmStatus qm_node_standing(const struct QmNode *node, struct QmStanding *standing);

// Between steps: `QM_STATUS_WRONG_STATE`, with the reason as its message, if the node has lost
// its link or could not get one. It goes on trying by itself.
QmStatus qm_node_check_link(const struct QmNode *node);

// Between steps: whether a commit is saved. Wait for that before acting outside the world on it.
QmStatus qm_node_durability(const struct QmNode *node,
                            struct QmCommitId commit,
                            QmDurability *durability);

// Between steps: asks for all that it owns to be moved away. Go on stepping while that is
// underway.
QmStatus qm_node_drain(const struct QmNode *node);

// Between steps: asks for a drain as soon as the other nodes can carry the load.
QmStatus qm_node_retire(const struct QmNode *node);

// Between steps: whether to take the entities that it is offered. At first it does.
QmStatus qm_node_accept_offers(const struct QmNode *node, bool accepts);

// Makes an entity anywhere within the world's bounds, or a global in `QM_NOWHERE`. It starts on
// this node. `id` may be null.
QmStatus qm_node_spawn(const struct QmNode *node,
                       struct QmFields fields,
                       struct QmPlace place,
                       uint64_t *id);

// Makes an entity with a unique, stored key, unless one has that key already. `asker` is 0, or an
// owned entity that then gets a `QM_EVENT_KIND_KEYED`.
QmStatus qm_node_spawn_keyed(const struct QmNode *node,
                             QmText key,
                             struct QmFields fields,
                             struct QmPlace place,
                             uint64_t asker);

// Destroys an entity. Its unread messages bounce, and what it carried stays where it is.
QmStatus qm_node_despawn(const struct QmNode *node, uint64_t id);

// Changes one field.
QmStatus qm_node_set(const struct QmNode *node,
                     uint64_t id,
                     const struct QmClass *of_class,
                     uint32_t field,
                     struct QmValue value);

// Replaces all fields but a `Trail`. Only those that differ are sent.
QmStatus qm_node_write(const struct QmNode *node, uint64_t id, struct QmFields fields);

// Moves it to the nearest point of the world's grid, with what is attached to it.
QmStatus qm_node_set_position(const struct QmNode *node, uint64_t id, struct QmPosition position);

// Puts it somewhere with no way there, in any space. Clients snap to the new place.
QmStatus qm_node_teleport(const struct QmNode *node, uint64_t id, struct QmPlace place);

// Runs the step that clients predict with, for one input. If that returns false, what it has
// changed stays.
QmStatus qm_node_simulate(const struct QmNode *node,
                          uint64_t id,
                          QmStep step,
                          void *user,
                          struct QmBytes input);

// Sends a message from an owned entity, to any on whichever node. It is read exactly once, or
// bounces. Unless `deadline` is 0, it also bounces if it is not read by that tick.
QmStatus qm_node_send(const struct QmNode *node,
                      uint64_t id,
                      struct QmTarget to,
                      struct QmBytes body,
                      uint64_t deadline);

// Makes an empty space with the world's bounds. `label` tells nodes which terrain to load. When
// it is destroyed, its avatars go to `fallback` in `QM_WORLD`.
QmStatus qm_node_create_space(const struct QmNode *node,
                              QmText label,
                              struct QmPosition fallback,
                              uint32_t *space);

// Destroys a space, from any node, with all in it but avatars and what they carry.
QmStatus qm_node_destroy_space(const struct QmNode *node, uint32_t space);

// Reads one item of a list or a map, of an owned entity or a ghost. A list's `key` is an index.
// If there is none, `is_found` is false and `item` is unset.
QmStatus qm_node_get_item(const struct QmNode *node,
                          uint64_t id,
                          const struct QmClass *of_class,
                          uint32_t field,
                          struct QmValue key,
                          struct QmValue *item,
                          bool *is_found);

// How many items a list or a map has.
QmStatus qm_node_item_count(const struct QmNode *node,
                            uint64_t id,
                            const struct QmClass *of_class,
                            uint32_t field,
                            size_t *count);

// Replaces an item of a list, or gives a map's key that item.
QmStatus qm_node_set_item(const struct QmNode *node,
                          uint64_t id,
                          const struct QmClass *of_class,
                          uint32_t field,
                          struct QmValue key,
                          struct QmValue item);

// Adds an item to the end of a list.
QmStatus qm_node_push_item(const struct QmNode *node,
                           uint64_t id,
                           const struct QmClass *of_class,
                           uint32_t field,
                           struct QmValue item);

// Puts an item into a list at `index`. Those after it move, and are sent again.
QmStatus qm_node_insert_item(const struct QmNode *node,
                             uint64_t id,
                             const struct QmClass *of_class,
                             uint32_t field,
                             size_t index,
                             struct QmValue item);

// Takes an item out of a list or a map, if it is there. `was_there` may be null. In a list, those
// after it move, and are sent again.
QmStatus qm_node_remove_item(const struct QmNode *node,
                             uint64_t id,
                             const struct QmClass *of_class,
                             uint32_t field,
                             struct QmValue key,
                             bool *was_there);

// Returns at once. The node connects in the background, waits for a daemon that is not up, and
// rejoins after any loss. Under Agones, it reports its health and its state, and retires when the
// fleet asks it to: end the process once its drain is done.
QmStatus qm_node_connect(const struct QmNodeOptions *options, struct QmNode **node);

// This node's cells in a space, as far as `capacity` goes. `count` is how many there are.
QmStatus qm_node_region(const struct QmNode *node,
                        uint32_t space,
                        struct QmBox *cells,
                        size_t capacity,
                        size_t *count);

// Makes `child` move with `parent`, and change node with it. `transfer` may be null. It is 0 if
// this node owns both; if not, they are gathered first, and a `QM_EVENT_KIND_TRANSFER` follows.
QmStatus qm_node_attach(const struct QmNode *node,
                        uint64_t child,
                        uint64_t parent,
                        uint64_t *transfer);

// Attaches an avatar likewise, and turns its player's inputs and prediction to the vehicle.
QmStatus qm_node_drive(const struct QmNode *node,
                       uint64_t avatar,
                       uint64_t vehicle,
                       uint64_t *transfer);

// Takes `child` off its parent, and leaves it where it is.
QmStatus qm_node_detach(const struct QmNode *node, uint64_t child);

// What is attached to an owned entity, as far as `capacity` goes. `count` is how many there are.
QmStatus qm_node_children(const struct QmNode *node,
                          uint64_t parent,
                          uint64_t *ids,
                          size_t capacity,
                          size_t *count);

// Keeps an entity on this node, and unparked, for `ticks` more. 0 ends the hold.
QmStatus qm_node_hold(const struct QmNode *node, uint64_t id, uint64_t ticks);

// Keeps entities on one node, since they may soon touch. They may be owned or ghosts. Call it in
// every step for as long as that holds. Sets that share an entity form one island, which the
// daemon brings together within a few ticks, and hands over only whole. No event follows.
QmStatus qm_node_keep_together(const struct QmNode *node, struct QmIds entities);

// Asks for entities to be brought onto this node, and held for `hold` ticks. A
// `QM_EVENT_KIND_TRANSFER` follows, whose `request` is `transfer`. That may be null.
QmStatus qm_node_gather(const struct QmNode *node,
                        struct QmIds entities,
                        uint64_t hold,
                        uint64_t *transfer);

// Asks likewise for an entity to go to the node named `to`.
QmStatus qm_node_give(const struct QmNode *node,
                      uint64_t id,
                      QmText to,
                      uint64_t hold,
                      uint64_t *transfer);

// Keeps a ghost of an entity here, at any distance, until `qm_node_unwatch` or a reset. A
// `QM_EVENT_KIND_WATCHED` tells what is found, and each change of that.
QmStatus qm_node_watch(const struct QmNode *node, struct QmTarget target);

// Ends a watch.
QmStatus qm_node_unwatch(const struct QmNode *node, struct QmTarget target);

// What a watch has found, or 0 if that is nothing or is parked.
QmStatus qm_node_watched(const struct QmNode *node, struct QmTarget target, uint64_t *id);

// Whether a watched player is connected.
QmStatus qm_node_is_online(const struct QmNode *node, QmText player, QmOnline *online);

// Makes an owned entity a player's avatar. It and the one before get a `QM_EVENT_KIND_BOUND`.
QmStatus qm_node_bind(const struct QmNode *node, QmText player, uint64_t avatar);

// Leaves a player in their session with no avatar.
QmStatus qm_node_unbind(const struct QmNode *node, QmText player);

// Ends a player's session, shows them `reason`, and voids the tokens made for them so far.
QmStatus qm_node_kick(const struct QmNode *node, QmText player, QmText reason);

// Puts a player into a group, which is stored, and the same on every node.
QmStatus qm_node_add_to_group(const struct QmNode *node, QmText group, QmText player);

// Takes a player out of a group.
QmStatus qm_node_remove_from_group(const struct QmNode *node, QmText group, QmText player);

// Takes every player out of a group.
QmStatus qm_node_disband(const struct QmNode *node, QmText group);

// Sends a reliable notice to the player of an avatar, on whichever node that is.
QmStatus qm_node_notify(const struct QmNode *node, uint64_t avatar, struct QmBytes body);

// Sends one to each member of a group who has a session.
QmStatus qm_node_notify_group(const struct QmNode *node, QmText group, struct QmBytes body);

// Sends one to every player who has a session.
QmStatus qm_node_notify_all(const struct QmNode *node, struct QmBytes body);

// Sends one to every client that has this entity in view.
QmStatus qm_node_notify_viewers(const struct QmNode *node, uint64_t id, struct QmBytes body);

// Hides a field of this one entity from all players but its own, or shows it again.
QmStatus qm_node_hide(const struct QmNode *node,
                      uint64_t id,
                      const struct QmClass *of_class,
                      uint32_t field,
                      bool is_hidden);

// Chooses the group that sees this entity's `QM_AUDIENCE_GROUP` fields, or with null none.
QmStatus qm_node_share_with(const struct QmNode *node, uint64_t id, QmText group);

// Hides the whole entity from all players but its own and a group's. Null shows it to all again.
QmStatus qm_node_restrict_to(const struct QmNode *node, uint64_t id, QmText group);

// Keeps entities in the view of this avatar's player, wherever they are. It replaces the last
// list.
QmStatus qm_node_set_relevant(const struct QmNode *node, uint64_t id, struct QmIds entities);

// Has this avatar's player see `radius` around it, whatever their client asks for.
QmStatus qm_node_focus_around(const struct QmNode *node, uint64_t id, double radius);

// Has this avatar's player see a box, however far away it is.
QmStatus qm_node_focus_between(const struct QmNode *node, uint64_t id, struct QmBox area);

// Leaves the focus to the client again.
QmStatus qm_node_clear_focus(const struct QmNode *node, uint64_t id);

// Sends this avatar's player at most `hz` frames a second; with 0, all of them.
QmStatus qm_node_set_rate(const struct QmNode *node, uint64_t id, uint32_t hz);

// The step's next event, or one of `QM_EVENT_KIND_NONE`. Read them all in each step.
QmStatus qm_node_next_event(const struct QmNode *node, struct QmEvent *event);

// Says that the terrain of a `QM_EVENT_KIND_LOAD_TERRAIN` is loaded, in that step or a later one.
// Terrain that is needed no more is passed over.
QmStatus qm_node_terrain_loaded(const struct QmNode *node, uint64_t request);

// Answers a join with the player's avatar. `id` may be null.
QmStatus qm_node_accept_join(const struct QmNode *node,
                             uint64_t request,
                             struct QmFields fields,
                             struct QmPlace place,
                             uint64_t *id);

// Answers a command with `reply`.
QmStatus qm_node_accept_command(const struct QmNode *node, uint64_t request, struct QmBytes reply);

// Reads all fields of the entity as it would be if all of the proposal were accepted.
QmStatus qm_node_proposed(const struct QmNode *node,
                          uint64_t request,
                          const struct QmClass *of_class,
                          struct QmValue *values,
                          size_t count);

// Accepts a proposal about an entity of that class. Of the proposed fields, it sets only the
// `count` whose numbers are in `fields`. The entity goes to `position`: the event's, once you have
// checked it. With null it stays, and a new one is made where the proposer's avatar is.
QmStatus qm_node_accept_proposed(const struct QmNode *node,
                                 uint64_t request,
                                 const struct QmClass *of_class,
                                 const uint32_t *fields,
                                 size_t count,
                                 const struct QmPosition *position);

// Turns down a join, a command or a proposal. A join that has no answer at the commit is turned
// down too. For the other two, the client then gets `QM_EVENT_KIND_UNANSWERED`.
QmStatus qm_node_reject(const struct QmNode *node, uint64_t request, QmText reason);

// Has an owned entity get a `QM_EVENT_KIND_TIMER` at the tick `at`, or in the next step if that
// has passed. It replaces the entity's timer of the same name. The timer goes wherever the entity
// goes, wakes it if it sleeps, and fires exactly once.
QmStatus qm_node_set_timer(const struct QmNode *node,
                           uint64_t id,
                           QmText name,
                           uint64_t at,
                           struct QmBytes body);

// Removes an owned entity's timer, which then never fires, even if it is due in this step.
// `was_set` may be null.
QmStatus qm_node_cancel_timer(const struct QmNode *node, uint64_t id, QmText name, bool *was_set);

// The tick at which an owned entity's timer fires, or 0 if it has none of that name.
QmStatus qm_node_timer(const struct QmNode *node, uint64_t id, QmText name, uint64_t *at);

// Fills `columns` with the entities that match, as far as it has rows. `count` is how many match,
// which may be more. Free the `values` of the rows that were filled. With `values`, an entity does
// not match if a newer version of its class has renamed, retyped or dropped one of the fields.
QmStatus qm_view_query(const struct QmView *view,
                       const struct QmQuery *query,
                       const struct QmColumns *columns,
                       size_t *count);

// Writes the `positions` and the `values` of every row, to the entities of its `ids`. Only what
// differs is sent. A row that is wrong fails the call before any is written; one that is too
// large, or that the commit has no room for, fails it with the earlier rows written.
QmStatus qm_node_update(const struct QmNode *node,
                        const struct QmClass *of_class,
                        const struct QmColumns *columns);

// Ticks in a second.
QmStatus qm_simulated_tick_hz(struct QmSimulated *entity, uint32_t *tick_hz);

// Where it is.
QmStatus qm_simulated_position(struct QmSimulated *entity, struct QmPosition *position);

// Its space and position, to look it up in the game's own static world.
QmStatus qm_simulated_place(struct QmSimulated *entity, struct QmPlace *place);

// The world's ghost radius, which is as far as `qm_simulated_nearby` is sure to reach.
QmStatus qm_simulated_ghost_radius(struct QmSimulated *entity, double *radius);

// Moves it to the nearest point of the world's grid.
QmStatus qm_simulated_set_position(struct QmSimulated *entity, struct QmPosition position);

// Reads one field.
QmStatus qm_simulated_get(struct QmSimulated *entity,
                          const struct QmClass *of_class,
                          uint32_t field,
                          struct QmValue *value);

// Changes one field.
QmStatus qm_simulated_set(struct QmSimulated *entity,
                          const struct QmClass *of_class,
                          uint32_t field,
                          struct QmValue value);

// Why this thread's last failed call failed. The next failure overwrites it.
const char *qm_error_message(void);

// Makes a token with which `player` can connect once, within `seconds`. `secret` is the text of
// the key file, and `addresses` are where clients dial, with commas between them. Nodes read
// `data` when the player joins, and the client cannot.
QmStatus qm_token_new(QmText secret,
                      QmText addresses,
                      QmText player,
                      struct QmBytes data,
                      uint64_t seconds,
                      char **token);

// Frees what `qm_token_new` made. Null is ignored.
void qm_token_free(char *token);

// No value: Rust's `None`. It fits every field.
struct QmValue qm_unset(void);

// For a `bool`.
struct QmValue qm_bool(bool flag);

// For an integer field whose range holds it.
struct QmValue qm_int(int64_t number);

// For an integer field whose range holds it, or a `SpaceId`.
struct QmValue qm_uint(uint64_t number);

// For an `f32`, an `f64` or a `Quantised`.
struct QmValue qm_real(double number);

// For a `Vector`.
struct QmValue qm_vector(float x, float y, float z);

// For a `Vector`, with each part rounded to 1/256. It then takes about half the bytes.
struct QmValue qm_vector_rounded(float x, float y, float z);

// For a `Rotation`, from a unit quaternion.
struct QmValue qm_rotation(float x, float y, float z, float w);

// For a `String`, from UTF-8 that ends with a NUL. Null is refused when the value is written.
struct QmValue qm_text(const char *text);

// For a `Blob`.
struct QmValue qm_bytes(const void *bytes, size_t count);

// For an `EntityId`.
struct QmValue qm_entity(uint64_t id);

// For a `Vec`.
struct QmValue qm_list(const struct QmValue *items, size_t count);

// For a `BTreeMap`. `items` holds each key once, in any order, with its value after it.
struct QmValue qm_map(const struct QmValue *items, size_t entries);

// For a record. The members after the last one given are unset.
struct QmValue qm_record(const struct QmValue *members, size_t count);

// Reads the world's clock and size.
QmStatus qm_view_world(const struct QmView *view, struct QmWorld *world);

// Reads all about an entity but its fields.
QmStatus qm_view_entity(const struct QmView *view, uint64_t id, struct QmEntity *entity);

// Where it is, with a `time` of 0. With another, a client gets where to draw it then, and a node
// gets where a client drew it, if its class has a `Trail`.
QmStatus qm_view_position(const struct QmView *view,
                          uint64_t id,
                          double time,
                          struct QmPosition *position);

// Whether it is of any version of the class.
QmStatus qm_view_is(const struct QmView *view,
                    uint64_t id,
                    const struct QmClass *of_class,
                    bool *answer);

// Reads one field. One that may not be seen here is unset.
QmStatus qm_view_get(const struct QmView *view,
                     uint64_t id,
                     const struct QmClass *of_class,
                     uint32_t field,
                     struct QmValue *value);

// Reads all fields. `count` must be the class's number of them.
QmStatus qm_view_read(const struct QmView *view,
                      uint64_t id,
                      const struct QmClass *of_class,
                      struct QmValue *values,
                      size_t count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* QUADMESH_H */
