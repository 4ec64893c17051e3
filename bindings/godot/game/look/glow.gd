extends "res://look/light.gd"
## Draws a wisp or an ember, in a pool of light whose tint is that of the server that owns it.

const Wisp := preload("res://wisp.gd")

const TINTS: Array[Color] = [
	Color(0.55, 0.95, 0.3),
	Color(0.1, 0.75, 1.0),
	Color(0.95, 0.25, 0.75),
	Color(1.0, 0.8, 0.2),
	Color(0.5, 0.4, 1.0),
	Color(0.15, 0.95, 0.7),
]
const TAIL := 14

var _entity: QuadmeshEntity
var _tint: Color
var _age: float = randf() * 100.0
var _tail: Array[Vector2] = []


func _init(entity: QuadmeshEntity) -> void:
	_entity = entity
	_tint = _owners_tint()


func _process(delta: float) -> void:
	_age += delta
	_tint = _tint.lerp(_owners_tint(), minf(1.0, 6.0 * delta))
	queue_redraw()


func _draw() -> void:
	shine(Vector2.ZERO, 92.0, Color(_tint, 0.2))
	var wisp: Wisp = get_parent() as Wisp
	if wisp:
		_draw_wisp(wisp)
	else:
		shine_ember(Vector2.ZERO, 0.9 + 0.2 * sin(_age * 3.0))


func _draw_wisp(wisp: Wisp) -> void:
	_tail.push_front(global_position)
	_tail.resize(mini(_tail.size(), TAIL))
	for index: int in _tail.size():
		var share: float = 1.0 - float(index) / TAIL
		shine(to_local(_tail[index]), 6.0 + 12.0 * share, Color(_tint, 0.2 * share))
	shine(Vector2.ZERO, 36.0, Color(_tint, 0.5))
	shine(Vector2.ZERO, 13.0 + sin(_age * 4.0), Color.WHITE)
	for index: int in wisp.embers:
		shine_ember(Vector2.from_angle(_age * 1.6 + TAU * index / wisp.embers) * 23.0, 0.7)
	if _entity.is_avatar():
		draw_arc(Vector2.ZERO, Wisp.THROW_REACH, 0.0, TAU, 96, Color(1, 1, 1, 0.1), 0.8, true)
	var font: Font = ThemeDB.fallback_font
	draw_string(font, Vector2(-60, -34), wisp.title, HORIZONTAL_ALIGNMENT_CENTER, 120.0, 13)


func _owners_tint() -> Color:
	return TINTS[posmod(_entity.get_owner_number(), TINTS.size())]
