extends "res://tests/case.gd"
## What cannot be done as it was asked is refused, and nothing is set that the game has not named.

const Sample := preload("res://tests/sample.gd")

const BOUNDS := "x from 0 to 8192 and y from 0 to 8192"
const OUTSIDE := Vector2(-1, 100)
const START := Vector2(110, 100)

var _server: QuadmeshServer
var _ada: QuadmeshClient
var _sample_scene: PackedScene
var _relic_scene: PackedScene


func run() -> void:
	var fields: Array[String] = ["turn", "single: f32", "coarse: Quantised<4>"]
	_sample_scene = scene_of(Sample.new(), "sample", {for_everyone = fields})
	_server = new_server("only")
	_server.game = "things"
	_relic_scene = scene_of(Thing.new(), "relic", {for_everyone = ["label"], version = 2})
	_server.scenes = [thing_scene, _sample_scene, _relic_scene]
	_server.join_requested.connect(_on_join_requested)
	await start([_server])
	_ada = new_client()
	_ada.scenes = [thing_scene, scene_of(Thing.new(), "relic", {for_everyone = ["gold: u8"]})]
	_ada.join(Options.read("ada"))
	await found(_ada, "ada")
	var ada: Thing = await owned(_server, "ada")
	ada.entity.command_received.connect(_on_command)
	ada.entity.proposal_received.connect(_on_proposal)
	_check_places_searches_and_avatars(ada.entity.get_id())
	_check_numbers()
	await _check_answers()
	await _check_proposals()
	await _check_returns()
	await _check_a_kind_that_is_too_new_for_the_client()
	await _check_another_game()


func _on_join_requested(join: QuadmeshJoin) -> void:
	var thing: Thing = new_thing(join.player, OUTSIDE)
	refused(join.accept(thing), BOUNDS)
	refused(join.reject("x".repeat(257)), "256 bytes")
	thing.position = START
	same([join.accept(thing), thing.entity.set_rate(0)], [true, true])


func _on_command(command: QuadmeshCommand) -> void:
	refused(command.reject("x".repeat(20_000)), "16384 bytes")
	if command.body == bytes("retry"):
		same(command.accept(bytes("short")), true)


func _on_proposal(proposal: QuadmeshProposal) -> void:
	if proposal.is_new:
		refused(proposal.accept(["label"]), 'a new "thing"')
		same(proposal.accept(["label"], "thing"), true)
	else:
		refused(proposal.accept(["dairy"]), 'no property "dairy"')
		same(proposal.accept(["diary"]), true)


func _check_places_searches_and_avatars(avatar: int) -> void:
	var rock: Thing = new_thing("rock", OUTSIDE)
	refused(_server.spawn(rock), BOUNDS)
	refused(_server.spawn_keyed("key", rock), BOUNDS)
	refused(_server.create_space("cave", OUTSIDE), BOUNDS)
	refused(_ada.propose_spawn(rock), BOUNDS)
	rock.position = Vector2(100, 100)
	same(_server.spawn(rock), true)
	refused(rock.entity.teleport(OUTSIDE), BOUNDS)

	same([rock.entity.near(64).size(), _server.near(rock.position, 64).size()], [1, 2])
	refused(rock.entity.near(65), "ghost radius")
	refused(_server.near(Vector2(4000, 100), 1), "ghost radius")

	refused(rock.entity.set_rate(5), "no player's avatar")
	refused(rock.entity.focus_around(5), "no player's avatar")
	refused(rock.entity.drive(avatar), "no player's avatar")
	refused(_server.notify_player(rock.entity.get_id(), []), "no player's avatar")


func _check_numbers() -> void:
	for wrong: Array in [
		["turn", Quaternion(NAN, 0, 0, 1), "out of the range of Rotation"],
		["single", 1e39, "out of the range of f32"],
		["coarse", 1e19, "cannot be quantised"],
	]:
		var sample: Node = _sample_scene.instantiate()
		sample.set(wrong[0], wrong[1])
		refused(_server.spawn(sample), wrong[2])
		sample.free()


func _check_answers() -> void:
	listen([_ada.command_accepted, _ada.command_unanswered])
	var asked: Array[int] = [_ada.send_command(bytes("retry")), _ada.send_command(bytes("give up"))]
	same(await next(_ada.command_accepted), [asked[0], bytes("short")])
	same(await next(_ada.command_unanswered), [asked[1]])


func _check_proposals() -> void:
	_ada.get_avatar().propose({gold = 200, diary = 7, position = Vector2(130, 100)})
	await next(_ada.command_accepted)
	var ada: Thing = await owned(_server, "ada")
	same([ada.gold, ada.diary, ada.position], [0, 7, START])

	var wish: Thing = new_thing("wish", Vector2(120, 100))
	wish.gold = 200
	_ada.propose_spawn(wish)
	var made: Thing = await owned(_server, "wish")
	same([made.gold, made.position], [0, START])
	for label: String in ["ada", "wish"]:
		await reads(_ada, label, "gold", 0)
		await reads(_ada, label, "position", START)


func _check_returns() -> void:
	listen([_server.keyed_returned, _server.notice_returned, _server.membership_returned])
	var rock: Thing = await owned(_server, "rock")
	var id: int = rock.entity.get_id()
	same(
		[_server.spawn_keyed("key", new_thing("key", START), id), rock.entity.despawn()],
		[true, true]
	)
	var keyed: Array = await next(_server.keyed_returned)
	same([keyed[0], keyed[1], keyed[3]], [id, "key", true])
	await _server.stepped
	same(_server.notify_player(id, bytes("prize")), true)
	for number: int in 257:
		same(_server.add_to_group(str(number), "ada"), true)
	same(await next(_server.notice_returned), [id, bytes("prize")])
	same(await next(_server.membership_returned), ["256", "ada"])


func _check_a_kind_that_is_too_new_for_the_client() -> void:
	listen([_ada.outdated])
	await _server.stepped
	var relic: Thing = _relic_scene.instantiate()
	relic.position = START
	same([_server.spawn(relic), _ada.focus_around(50)], [true, true])
	same("relic.gold" in (await next(_ada.outdated))[1], true)
	same(_ada.get_entity(relic.entity.get_id()), null)


func _check_another_game() -> void:
	var stranger: QuadmeshServer = new_server("stranger")
	stranger.game = "tanks"
	listen([stranger.refused])
	same(stranger.start(secret), true)
	await next(stranger.refused)
	expect_errors(['belongs to the game "things"'])
