extends SceneTree
## What the scripted tests share. Each overrides `run`, and fails on any error that it has not
## expected. After `await server.stepped`, a test is inside that server's step.

const Options := preload("res://options.gd")
const Thing := preload("res://tests/thing.gd")

const PATIENCE_MSEC := 60_000
const WEST := Rect2(0, 0, 4096, 8192)
const EAST := Rect2(4096, 0, 4096, 8192)
const THING_FIELDS := {
	for_everyone = ["label", "gold: u8"],
	for_group = ["loot"],
	for_player = ["diary"],
	for_nodes = ["plan"],
	for_owner = ["secret"],
	keeps_trail = true,
}

var thing_scene: PackedScene
var secret: String = FileAccess.get_file_as_string(Options.read("secret"))

var _errors := Errors.new()
var _has_failed: bool
## The arguments of each emission.
var _heard: Dictionary[Signal, Array] = {}


class Errors:
	extends Logger
	var unread: PackedStringArray
	var printed: String

	func _log_message(message: String, _error: bool) -> void:
		printed += message

	func _log_error(
		_function: String,
		_file: String,
		_line: int,
		code: String,
		rationale: String,
		_editor_notify: bool,
		_error_type: int,
		_script_backtraces: Array[ScriptBacktrace]
	) -> void:
		unread.append(code + rationale)


func _initialize() -> void:
	OS.add_logger(_errors)
	await process_frame
	thing_scene = scene_of(Thing.new(), "thing", THING_FIELDS)
	await run()
	expect_errors([])
	OS.remove_logger(_errors)
	if not _has_failed:
		print("all checks passed")
		quit()


func run() -> void:
	await process_frame
	_fail("a test must override run")


func _fail(why: String) -> void:
	printerr("FAILED: ", why, "\n", get_stack())
	_has_failed = true
	quit(1)


func same(got: Variant, wanted: Variant) -> void:
	if var_to_str(got) != var_to_str(wanted):
		_fail("got %s, and wanted %s" % [var_to_str(got), var_to_str(wanted)])


func until(what: String, condition: Callable) -> void:
	var deadline: int = Time.get_ticks_msec() + PATIENCE_MSEC
	while not condition.call():
		if Time.get_ticks_msec() > deadline:
			_fail("waited in vain for " + what)
		await process_frame


## The errors since the last call must be these, in this order.
func expect_errors(parts: PackedStringArray) -> void:
	var logged: PackedStringArray = _errors.unread.duplicate()
	_errors.unread.clear()
	var fits: bool = logged.size() == parts.size()
	for index: int in mini(logged.size(), parts.size()):
		fits = fits and parts[index] in logged[index]
	if not fits:
		_fail("the errors were %s, and not %s" % [logged, parts])


## `outcome` is what a refused call has returned.
func refused(outcome: Variant, cause: String) -> void:
	same(var_to_str(outcome) if outcome else "-1", "-1")
	expect_errors([cause])


func scene_of(node: Node, kind: String, settings: Dictionary = {}) -> PackedScene:
	var entity := QuadmeshEntity.new()
	entity.name = "Entity"
	entity.kind = kind
	for setting: String in settings:
		entity.set(setting, settings[setting])
	node.add_child(entity)
	entity.owner = node
	var scene := PackedScene.new()
	scene.pack(node)
	node.free()
	return scene


## It is in the tree, and not yet started.
func new_server(server_name: String, area: Rect2 = Rect2()) -> QuadmeshServer:
	var server := QuadmeshServer.new()
	server.server_name = server_name
	server.daemon = Options.read("daemon")
	server.area = area
	server.scenes = [thing_scene]
	root.add_child(server)
	return server


func start(servers: Array[QuadmeshServer]) -> void:
	for server: QuadmeshServer in servers:
		same(server.start(secret), true)
	for server: QuadmeshServer in servers:
		await server.stepped
		while server.get_region().is_empty():
			await server.stepped


func new_client() -> QuadmeshClient:
	var client := QuadmeshClient.new()
	client.scenes = [thing_scene]
	root.add_child(client)
	return client


func new_thing(label: String, at: Vector2) -> Thing:
	var thing: Thing = thing_scene.instantiate()
	thing.label = label
	thing.position = at
	return thing


## In a step of that server.
func spawn(server: QuadmeshServer, label: String, at: Vector2) -> Thing:
	var thing: Thing = new_thing(label, at)
	same(server.spawn(thing), true)
	return thing


func accept_at(join: QuadmeshJoin, at: Vector2) -> void:
	same(join.accept(new_thing(join.player, at)), true)


## The thing with that label on a server or a client, or null.
func find(host: Node, label: String) -> Thing:
	for entity: QuadmeshEntity in host.call("get_entities"):
		var thing: Thing = entity.get_parent() as Thing
		if thing and thing.label == label:
			return thing
	return null


func found(host: Node, label: String) -> Thing:
	await until("%s on %s" % [label, host], func() -> bool: return find(host, label) != null)
	return find(host, label)


## Resumes in a step in which that server owns it.
func owned(server: QuadmeshServer, label: String) -> Thing:
	await server.stepped
	while not find(server, label) or not find(server, label).entity.is_owned():
		await server.stepped
	return find(server, label)


func reads(host: Node, label: String, property: String, wanted: Variant) -> void:
	var holds: Callable = func() -> bool:
		return find(host, label) != null and find(host, label).get(property) == wanted
	await until("%s.%s to be %s" % [label, property, wanted], holds)


func listen(signals: Array[Signal]) -> void:
	for each: Signal in signals:
		var heard: Array = []
		_heard[each] = heard
		each.connect(func(...arguments: Array) -> void: heard.append(arguments))


## The arguments of the next emission since `listen`.
func next(each: Signal) -> Array:
	return await next_of([each])


func next_of(signals: Array[Signal]) -> Array:
	var queues: Array[Array] = []
	for each: Signal in signals:
		queues.append(_heard[each])
	var has_any: Callable = func(queue: Array) -> bool: return not queue.is_empty()
	await until(signals[0].get_name(), func() -> bool: return queues.any(has_any))
	return queues[queues.find_custom(has_any)].pop_front()


func bytes(text: String) -> PackedByteArray:
	return text.to_utf8_buffer()
