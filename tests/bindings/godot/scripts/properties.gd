extends "res://tests/case.gd"
## Each type of property and each audience, from an owner to a ghost, a client and a new owner.

const Sample := preload("res://tests/sample.gd")


func run() -> void:
	var options: Dictionary = {for_everyone = Sample.FIELDS, far_properties = ["turn", "small"]}
	var scene: PackedScene = scene_of(Sample.new(), "sample", options)
	var west: QuadmeshServer = new_server("west", WEST)
	var east: QuadmeshServer = new_server("east", EAST)
	var client: QuadmeshClient = new_client()
	for host: Node in [west, east, client]:
		var scenes: Array[PackedScene] = [thing_scene, scene]
		host.set("scenes", scenes)
	for server: QuadmeshServer in [west, east]:
		server.join_requested.connect(accept_at.bind(Vector2(4120, 100)))
	await start([west, east])
	client.join(Options.read("ada"))

	await west.stepped
	var sample: Sample = scene.instantiate()
	sample.position = Vector2(4070, 100)
	var endless: Array = []
	endless.append(endless)
	for wrong: Array in [[endless, "nests at most"], [{1: [self]}, "cannot be synchronised"]]:
		sample.anything = wrong[0]
		refused(west.spawn(sample), wrong[1])
	endless.clear()
	sample.anything = null
	sample.hats = [{brim = 1}]
	refused(west.spawn(sample), 'sample.hats: the record has no member "brim"')
	sample.hats = []
	same(west.spawn(sample), true)
	var entity: QuadmeshEntity = sample.get_node("Entity")
	var id: int = entity.get_id()
	await _agree(sample, id, [east, client])
	same([east.get_entity(id).is_ghost(), client.get_entity(id).is_on_client()], [true, true])

	await west.stepped
	sample.fill()
	await west.stepped
	same([sample.coarse, sample.single], [1.25, Vector2(0.1, 0).x])
	same(var_to_str(sample.hats[0]), var_to_str({"owner": "ada", "feathers": 0}))
	await _agree(sample, id, [east, client])
	sample.numbers.append(5)
	await _agree(sample, id, [east, client])

	await _change_items(sample, id, [east, client])

	var ghost: Sample = east.get_entity(id).get_parent()
	ghost.whole = 3
	ghost.numbers.clear()
	await _agree(sample, id, [east])

	var before: String = sample.describe()
	await west.stepped
	listen([west.entity_lost, client.get_entity(id).owner_changed])
	sample.position.x = 4130
	same(await next(west.entity_lost) == [entity, false], true)
	await next(client.get_entity(id).owner_changed)
	await until("a handoff", func() -> bool: return east.get_entity(id).is_owned())
	same(east.get_entity(id).get_parent(), ghost)
	same([ghost.describe(), ghost.position], [before, Vector2(4130, 100)])

	await _check_audiences(west, east, client)


## Each change is made in place, at some depth, and a step apart. Together they undo each other.
func _change_items(sample: Sample, id: int, hosts: Array[Node]) -> void:
	var changes: Array[Callable] = [
		func() -> void: sample.numbers.insert(1, 7),
		func() -> void: sample.numbers.remove_at(1),
		func() -> void: sample.stock["twine"] = 1,
		func() -> void: sample.stock["twine"] = 2,
		func() -> void: sample.stock.erase("twine"),
		func() -> void: sample.hats[0]["feathers"] = 4,
		func() -> void: sample.hats.append({owner = "bob"}),
		func() -> void: sample.hats.assign([sample.hats[0].merged({"feathers": 0}, true)]),
		func() -> void: sample.grid[1][0] = false,
		func() -> void: sample.grid[1][0] = true,
		func() -> void: sample.pages.append(PackedByteArray([1])),
		func() -> void: sample.pages[0][0] = 2,
	]
	for change: Callable in changes:
		change.call()
		await _agree(sample, id, hosts)


func _agree(sample: Sample, id: int, hosts: Array[Node]) -> void:
	for host: Node in hosts:
		var agrees: Callable = func() -> bool:
			var entity: QuadmeshEntity = host.call("get_entity", id)
			return entity != null and entity.get_parent().call("describe") == sample.describe()
		await until("%s to show %s" % [host, sample.describe()], agrees)


func _check_audiences(west: QuadmeshServer, east: QuadmeshServer, client: QuadmeshClient) -> void:
	await west.stepped
	var other: Thing = spawn(west, "other", Vector2(4080, 100))
	for thing: Thing in [other, await owned(east, "ada")]:
		thing.gold = 1
		thing.loot = 2
		thing.diary = 3
		thing.plan = 4
		thing.secret = 5
	await _sees(client, "other", [1, 0, 0, 0, 0])
	await _sees(client, "ada", [1, 2, 3, 0, 0])
	await _sees(east, "other", [1, 2, 3, 4, 0])
	other.position.x = 4130
	await owned(east, "other")
	await _sees(east, "other", [1, 2, 3, 4, 5])


func _sees(host: Node, label: String, wanted: Array) -> void:
	await reads(host, label, "gold", 1)
	var thing: Thing = find(host, label)
	same([thing.gold, thing.loot, thing.diary, thing.plan, thing.secret], wanted)
