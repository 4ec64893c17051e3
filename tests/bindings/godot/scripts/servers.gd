extends "res://tests/case.gd"
## What servers do among themselves.

const NewChest := preload("res://tests/chest.gd")

var _west: QuadmeshServer
var _east: QuadmeshServer


func run() -> void:
	_west = new_server("west", WEST)
	_east = new_server("east", EAST)
	var calendar: PackedScene = scene_of(Node.new(), "calendar")
	var old_chest: PackedScene = scene_of(Thing.new(), "chest", {for_owner = ["label", "gold"]})
	var chest: PackedScene = scene_of(
		NewChest.new(), "chest", {version = 2, for_owner = ["label", "coins"]}
	)
	_west.scenes.append_array([calendar, old_chest])
	_east.scenes.append(calendar)
	_east.terrain_side = 4096
	# Loading ends between steps, as a thread's would.
	_east.terrain_load_requested.connect(_east.terrain_loaded.call_deferred.unbind(3))
	listen([_east.terrain_load_requested, _east.region_changed, _west.reset, _west.link_changed])
	await start([_west, _east])
	same((await next(_east.terrain_load_requested))[1].size, Vector2(4096, 4096))
	same([await next(_east.region_changed), await next(_west.reset)], [[], []])
	same([await next(_west.link_changed), _west.has_link()], [[true], true])
	same([_west.get_bounds(), _west.get_tick_hz()], [Rect2(0, 0, 8192, 8192), 20])
	same([_west.get_ghost_radius(), _west.get_term(), _west.get_origin()], [64.0, 1, Vector2.ZERO])

	await _check_mail()
	await _check_keys(calendar)
	await _check_transfers()
	await _check_upgrade(old_chest, chest)


func _check_mail() -> void:
	await _east.stepped
	var taker: Thing = spawn(_east, "taker", Vector2(4120, 100))
	await _west.stepped
	var giver: Thing = spawn(_west, "giver", Vector2(4080, 100))
	var born: int = _west.get_tick()
	listen([taker.entity.message_received, giver.entity.message_bounced])
	listen([_west.commit_settled, _west.dead_letter, _east.dead_letter])
	var commit: int = _west.track_commit()
	var ghost: Thing = await found(_west, "taker")

	await _west.stepped
	var close: Thing = spawn(_west, "close", Vector2(4079, 100))
	same(giver.entity.near(50) == [close.entity, ghost.entity], true)
	same(_west.near(Vector2(4121, 100), 5) == [ghost.entity], true)
	giver.entity.send(taker.entity.get_id(), bytes("hello"))
	giver.entity.send("key:nobody", bytes("lost"))
	giver.entity.send(taker.entity.get_id(), bytes("late"), 1)
	listen([close.entity.removed])
	close.entity.send("player:nobody", bytes("dead"))
	same(close.entity.despawn(), true)
	same(await next(taker.entity.message_received), [giver.entity.get_id(), bytes("hello")])
	var bounces: Array = [
		await next(giver.entity.message_bounced), await next(giver.entity.message_bounced)
	]
	same(bounces.has(["key:nobody", bytes("lost"), "missing"]), true)
	same(bounces.has([taker.entity.get_id(), bytes("late"), "expired"]), true)
	same(
		(await next_of([_west.dead_letter, _east.dead_letter])).slice(1),
		["player:nobody", bytes("dead")]
	)
	same(await next(_west.commit_settled), [commit, "durable"])
	same(is_instance_valid(close), false)
	same(
		(
			giver.ticks == range(born + 1, born + 1 + giver.ticks.size())
			and not giver.ticks.is_empty()
		),
		true
	)
	same(ghost.ticks.size(), 0)

	listen([giver.entity.letter_received])
	var request := HTTPRequest.new()
	root.add_child(request)
	var headers: PackedStringArray = [
		"Authorization: Bearer " + Options.read("admin"), "Idempotency-Key: 1"
	]
	var letter: String = JSON.stringify({entity = str(giver.entity.get_id()), body = "gift"})
	request.request(
		"http://%s/v1/mail" % Options.read("http"), headers, HTTPClient.METHOD_POST, letter
	)
	same(await next(giver.entity.letter_received), [bytes("gift")])


func _check_keys(calendar: PackedScene) -> void:
	var giver: Thing = await owned(_west, "giver")
	listen([giver.entity.keyed, _east.watched])
	for attempt: int in 2:
		same(_west.spawn_keyed("year", calendar.instantiate(), giver.entity.get_id()), true)
	var first: Array = await next(giver.entity.keyed)
	same(
		[first[0], first[2], await next(giver.entity.keyed)],
		["year", true, ["year", first[1], false]]
	)
	await _east.stepped
	same(_east.watch("key:year"), true)
	same(await next(_east.watched), ["key:year", first[1], false])
	await _east.stepped
	var watched: QuadmeshEntity = _east.get_watched("key:year")
	same([watched.get_key(), watched.get_space()], ["year", -1])
	same([_east.unwatch("key:year"), _east.get_watched("key:year")], [true, null])


func _check_transfers() -> void:
	var giver: Thing = await owned(_west, "giver")
	var taker: Thing = find(_west, "taker")
	listen([_west.transfer_settled, _west.entity_gained, taker.entity.gained, taker.entity.lost])
	var transfer: int = taker.entity.attach(giver.entity.get_id())
	same(await next(_west.transfer_settled), [transfer, ""])
	same(await next(taker.entity.gained), ["request"])
	same(await next(_west.entity_gained) == [taker.entity, "request"], true)
	await _west.stepped
	same(
		[taker.entity.get_carrier(), giver.entity.get_passengers() == [taker.entity]],
		[giver.entity.get_id(), true]
	)
	giver.position.y += 10
	taker.position.y += 1
	var before: int = _west.get_tick()
	await _west.stepped
	same([giver.position, taker.position], [Vector2(4080, 110), Vector2(4120, 111)])
	same(giver.entity.get_position_at(before - 20), Vector2(4080, 100))
	same([taker.entity.detach(), taker.entity.get_carrier(), giver.entity.hold(1)], [true, 0, true])
	same(await next(taker.entity.lost), [false])

	await _west.stepped
	transfer = giver.entity.give("nobody", 0)
	same(await next(_west.transfer_settled), [transfer, "unwilling"])
	await owned(_east, "taker")
	await _west.stepped
	transfer = _west.gather([giver.entity.get_id(), taker.entity.get_id()], 5)
	same(await next(_west.transfer_settled), [transfer, ""])


func _check_upgrade(old_chest: PackedScene, chest: PackedScene) -> void:
	await _west.stepped
	var old: Thing = old_chest.instantiate()
	old.label = "oak"
	old.gold = 12
	old.position = Vector2(100, 100)
	_west.spawn(old)
	var id: int = old.entity.get_id()
	var newer: QuadmeshServer = new_server("newer", WEST)
	newer.scenes = _west.scenes.duplicate()
	newer.scenes.push_front(chest)
	listen([_west.drain_changed, newer.commit_settled])
	newer.start(secret)
	await newer.stepped
	same([newer.accept_offers(true), _west.drain()], [true, true])
	while await next(_west.drain_changed) != ["done"]:
		pass
	await until(
		"the chest", func() -> bool: return newer.get_entity(id) and newer.get_entity(id).is_owned()
	)
	var migrated: NewChest = newer.get_entity(id).get_parent()
	same(
		[migrated.label, migrated.coins, migrated.position], ["oak", "12 coins", Vector2(100, 100)]
	)
	await newer.stepped
	newer.track_commit()
	await next(newer.commit_settled)

	listen([_east.drain_changed])
	same(_east.retire(), true)
	# It waits for a server that comes after the daemon has heard, as a later commit shows it has.
	listen([_east.commit_settled])
	await _east.stepped
	_east.track_commit()
	await next(_east.commit_settled)
	var successor: QuadmeshServer = new_server("successor", EAST)
	successor.scenes = _east.scenes
	successor.start(secret)
	while await next(_east.drain_changed) != ["done"]:
		pass
