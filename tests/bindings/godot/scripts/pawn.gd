extends Node2D
## An entity of poison.gd.

var steps: int
var is_poison: bool
## Poison takes effect only once it has been committed.
var _poisoned_at: int

@onready var entity: QuadmeshEntity = $Entity


func _ready() -> void:
	entity.command_received.connect(_on_command)


func _tick(_due: int) -> void:
	if is_poison and _server().get_tick() != _poisoned_at:
		_fail()
	steps += 1


func _on_command(command: QuadmeshCommand) -> void:
	var word: String = command.body.get_string_from_utf8()
	_server().set_meta("is_slow", word == "slow")
	is_poison = word == "poison"
	_poisoned_at = _server().get_tick()
	command.accept([])
	if word == "fail":
		_fail()


func _server() -> QuadmeshServer:
	return get_parent()


func _fail() -> void:
	printerr("the game fails")
	while _server().get_meta("hangs"):
		OS.delay_msec(1000)
	var nothing: Node = null
	nothing.get_name()
