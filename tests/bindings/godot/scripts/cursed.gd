extends "res://tests/case.gd"
## Entities that fail as their scene enters the tree, in their migration, and in `_tick`. A sound
## one comes after them, and must not be blamed.

var _aborted: PackedStringArray
var _nothing: Node


class NewThing:
	extends Node2D
	var label: String

	func _migrate(_old: Node) -> void:
		if label == "old":
			get_parent().get_name()

	func _tick(_due: int) -> void:
		if label == "first":
			get_node_or_null("Nothing").get_name()


func run() -> void:
	var west: QuadmeshServer = new_server("west", WEST)
	await start([west])
	for label: String in ["first", "old", "cursed", "last"]:
		spawn(west, label, Vector2(4090, 100))
	await west.stepped

	# A ghost that fails stops no server.
	var east: QuadmeshServer = new_server("east", EAST)
	_curse(east)
	await start([east])
	await found(east, "cursed")
	await east.stepped
	await process_frame
	expect_errors(["null"])
	same(_aborted.size(), 0)
	east.free()

	west.free()
	var only: QuadmeshServer = new_server("only")
	_curse(only)
	await _expect_set_aside(only, 1)
	only.free()
	var newer: QuadmeshServer = new_server("newer")
	newer.scenes.append(scene_of(NewThing.new(), "thing", {version = 2, for_everyone = ["label"]}))
	_curse(newer)
	await _expect_set_aside(newer, 3)


func _curse(server: QuadmeshServer) -> void:
	server.entity_added.connect(_on_entity_added)
	server.step_aborted.connect(func(reason: String) -> void: _aborted.append(reason))


func _on_entity_added(entity: QuadmeshEntity) -> void:
	if entity.get_parent().get("label") == "cursed":
		_nothing.get_name()


## Each of them has taken two aborted steps, and the server has all the others.
func _expect_set_aside(server: QuadmeshServer, count: int) -> void:
	server.start(secret)
	await until("the aborts", func() -> bool: return _aborted.size() >= 2 * count)
	var is_owned: Callable = func(entity: QuadmeshEntity) -> bool: return entity.is_owned()
	var has_the_rest: Callable = func() -> bool:
		return server.get_entities().map(is_owned).count(true) == 4 - count
	await until("the others", has_the_rest)
	same(_aborted.size(), 2 * count)
	_errors.unread.clear()
