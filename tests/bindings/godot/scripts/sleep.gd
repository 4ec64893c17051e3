extends "res://tests/case.gd"
## A crop sets and cancels timers, falls asleep, and is woken by a farmer who comes near.

const HOME := Vector2(100, 100)
const NAP_TICKS := 10

var _server: QuadmeshServer
var _fired: Array[String] = []
var _naps: Array[int] = []


func run() -> void:
	var crop_scene: PackedScene = scene_of(Thing.new(), "crop", {sleeps = true})
	_server = new_server("only")
	_server.scenes = [thing_scene, crop_scene]
	_server.entity_added.connect(_on_entity_added)
	listen([_server.entity_lost])
	await start([_server])
	var crop: Thing = crop_scene.instantiate()
	crop.position = HOME
	same(_server.spawn(crop), true)
	await _check_timers(crop.entity)

	var awake: int = _server.get_tick()
	var lost: Array = await next(_server.entity_lost)
	same(lost[1], true)
	var asleep: int = _server.get_tick()
	await _server.stepped
	while _server.get_tick() < asleep + NAP_TICKS:
		await _server.stepped
	var farmer: Thing = spawn(_server, "farmer", HOME + Vector2.RIGHT)
	while _naps.is_empty() or farmer.entity.is_waiting():
		await _server.stepped
	same(_naps.size(), 1)
	same(_naps[0] >= NAP_TICKS and _naps[0] <= _server.get_tick() - awake, true)
	same(_fired, ["ripe barley", "first ", "last "] as Array[String])


func _check_timers(crop: QuadmeshEntity) -> void:
	var ripe: int = _server.get_tick() + 4
	same(crop.set_timer("rot", ripe - 1, []), true)
	same(crop.set_timer("ripe", ripe, bytes("barley")), true)
	same([crop.get_timer("ripe"), crop.get_timer("other")], [ripe, 0])
	same([crop.cancel_timer("rot"), crop.cancel_timer("rot")], [true, false])
	refused(crop.set_timer("long", ripe, bytes("x".repeat(1025))), "a timer's body")
	refused(crop.set_timer("early", -1, []), "a tick cannot be -1")
	while _fired.is_empty():
		await _server.stepped
	same([_server.get_tick() >= ripe, crop.get_timer("ripe")], [true, 0])

	# Both are due in one step, and the handler of the first cancels the second.
	crop.set_timer("first", 0, [])
	crop.set_timer("second", 0, [])
	crop.set_timer("last", _server.get_tick() + 3, [])
	while "last " not in _fired:
		await _server.stepped


func _on_entity_added(entity: QuadmeshEntity) -> void:
	entity.woke.connect(func(slept: int) -> void: _naps.append(slept))
	entity.timer_fired.connect(_on_timer_fired.bind(entity))


func _on_timer_fired(timer: String, body: PackedByteArray, entity: QuadmeshEntity) -> void:
	_fired.append("%s %s" % [timer, body.get_string_from_utf8()])
	if timer == "first":
		same(entity.cancel_timer("second"), true)
