extends Node2D
## A player. It gathers embers, which weigh it down, and throws them to others.

signal spilled(at: Vector2)

const Meadow := preload("res://meadow.gd")

const SPEED := 150.0
const THROW_REACH := 140.0
const MOST_EMBERS := 8

var title: String
var embers: int
## How many embers others have thrown to it.
var caught: int

@onready var entity: QuadmeshEntity = $Entity


static func pack_input(stick: Vector2) -> PackedByteArray:
	return PackedByteArray([roundi(stick.x * 127.0), roundi(stick.y * 127.0)])


func _apply_input(input: PackedByteArray) -> void:
	if input.size() != 2:
		return
	var stick := Vector2(input.decode_s8(0), input.decode_s8(1)) / 127.0
	var speed: float = SPEED / (1.0 + 0.05 * embers)
	position = Meadow.confine(position + stick.limit_length() * speed / entity.get_tick_hz())


func _tick(tick: int) -> void:
	if embers > MOST_EMBERS and tick % 10 == 0:
		embers -= 1
		spilled.emit(Meadow.confine(position + Vector2.from_angle(randf() * TAU) * 70.0))


## The nearest other wisp within reach. It may be a ghost.
func nearest_wisp() -> QuadmeshEntity:
	for other: QuadmeshEntity in entity.near(THROW_REACH):
		if other.kind == "wisp":
			return other
	return null


func _on_command_received(command: QuadmeshCommand) -> void:
	var other: QuadmeshEntity = nearest_wisp()
	if embers == 0:
		command.reject("You have no ember to throw.")
	elif other == null:
		command.reject("Nobody is near enough.")
	elif entity.send(other.get_id(), "thrown".to_utf8_buffer()):
		embers -= 1
		entity.notify_viewers(var_to_bytes(other.get_id()))
		command.accept([])


func _on_message_received(_from: int, body: PackedByteArray) -> void:
	embers += 1
	if body.get_string_from_utf8() == "thrown":
		caught += 1


func _on_message_bounced(_to: Variant, _body: PackedByteArray, _reason: String) -> void:
	embers += 1
