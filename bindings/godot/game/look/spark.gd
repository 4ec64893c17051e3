extends "res://look/light.gd"
## A thrown ember in flight. It is only a picture: the ember itself went by mail.

const SECONDS := 0.45

var _from: Vector2
var _to: Vector2
var _target: Node2D
var _share: float


func _init(thrower: Node2D, target: Node2D) -> void:
	_from = thrower.position
	_to = target.position
	_target = target


func _process(delta: float) -> void:
	if is_instance_valid(_target):
		_to = _target.position
	var client: QuadmeshClient = get_parent()
	_share += delta * client.get_time_rate() / SECONDS
	if _share >= 1.0:
		queue_free()
	queue_redraw()


func _draw() -> void:
	for index: int in 10:
		var share: float = clampf(_share - index * 0.035, 0.0, 1.0)
		shine_ember(
			_from.lerp(_to, share) + Vector2.UP * sin(share * PI) * 36.0, 1.3 - index * 0.12
		)
