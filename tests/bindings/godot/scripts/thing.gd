extends Node2D
## An entity with a property for each audience, which tests can give scripts to.

var label: String
var gold: int
var loot: int
var diary: int
var plan: int
var secret: int

var ticks: Array[int] = []
var on_input: Callable

@onready var entity: QuadmeshEntity = $Entity


func _apply_input(input: PackedByteArray) -> void:
	position.x += input[0]
	if on_input:
		on_input.call()


func _tick(tick: int) -> void:
	ticks.append(tick)
