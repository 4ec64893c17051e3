extends "res://tests/case.gd"
## Two players on one server, at opposite corners of a world 8,000,000 units wide. Out there a
## 32-bit float has steps of 1/4, and the players creep by 1/256.

const Walker := preload("res://tests/walker.gd")

const HOMES: Dictionary[String, Vector3] = {
	"ada": Vector3(3_900_000, 2, -3_900_000),
	"bob": Vector3(-3_900_000, 2, 3_900_000),
}

var _scene: PackedScene
var _server: QuadmeshServer


func run() -> void:
	_scene = scene_of(Walker.new(), "walker")
	_server = new_server("only")
	_server.scenes = [_scene]
	_server.join_requested.connect(_on_join_requested)
	await start([_server])
	var ada: QuadmeshClient = _join("ada")
	var bob: QuadmeshClient = _join("bob")
	# A landmark that is no entity, and so has to follow the origin by itself.
	var tower := Node3D.new()
	ada.add_child(tower)
	ada.origin_shifted.connect(tower.translate)
	tower.position = HOMES["ada"]
	await until(
		"both", func() -> bool: return ada.get_entities().size() + bob.get_entities().size() == 4
	)
	var first_origin: Vector3 = ada.get_origin()
	same(first_origin.distance_to(HOMES["ada"]) < 64.0, true)

	for count: int in 20:
		await ada.input_due
		ada.send_input([1, 0])
		bob.send_input([1, 0])
	for count: int in 3:
		await ada.input_due
		ada.send_input([0, 100])
	await _arrives(ada, Vector3(300 + 20 / 256.0, 0, 0), HOMES["ada"])
	await _arrives(bob, Vector3(20 / 256.0, 0, 0), HOMES["bob"])
	await until(
		"the inputs",
		func() -> bool:
			return (
				ada.get_stats()["inputs_applied"] == 23 and bob.get_stats()["inputs_applied"] == 20
			)
	)
	await until("a shift", func() -> bool: return ada.get_origin() != first_origin)
	same([ada.get_stats()["corrections"], bob.get_stats()["corrections"]], [0, 0])

	same(ada.get_entities().size(), 2)
	for entity: QuadmeshEntity in ada.get_entities():
		if not entity.is_avatar():
			var stone: Walker = entity.get_parent()
			same(stone.position - tower.position, Vector3(1 / 256.0, 0, 0))
			same(
				entity.get_world_position(),
				PackedFloat64Array([3_900_000 + 1 / 256.0, -3_900_000, 2])
			)


func _join(player: String) -> QuadmeshClient:
	var client: QuadmeshClient = new_client()
	client.scenes = [_scene]
	client.origin_reach = 128
	client.view_radius = 400
	client.join(Options.read(player))
	return client


func _on_join_requested(join: QuadmeshJoin) -> void:
	_server.move_origin(HOMES[join.player])
	var home: Vector3 = HOMES[join.player] - _server.get_origin()
	var walker: Walker = _scene.instantiate()
	walker.position = home
	join.accept(walker)
	var stone: Walker = _scene.instantiate()
	stone.position = home + Vector3(1 / 256.0, 0, 0)
	_server.spawn(stone)


func _arrives(client: QuadmeshClient, way: Vector3, home: Vector3) -> void:
	var walker: Walker = client.get_avatar().get_parent()
	await until(
		"%s from home" % way,
		func() -> bool: return walker.position - (home - client.get_origin()) == way
	)
