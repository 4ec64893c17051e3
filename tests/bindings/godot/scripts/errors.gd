extends "res://tests/case.gd"
## A script that fails halfway through moving a coin.

## A server that fails again sooner after an abort casts suspicion on the entities that it has.
const CALM_STEPS := 30

var _server: QuadmeshServer
var _nothing: Node


func run() -> void:
	_server = new_server("only")
	_server.join_requested.connect(accept_at.bind(Vector2(100, 100)))
	_server.entity_added.connect(_on_entity_added)
	listen([_server.step_aborted])
	await start([_server])
	spawn(_server, "giver", Vector2(100, 100)).gold = 10
	spawn(_server, "taker", Vector2(110, 100))
	await _pay(func() -> void: pass)

	await _pay(func() -> void: _nothing.get_name())
	await _expect_abort(["null", "errors.gd"], "errors.gd")
	await _pay(func() -> void: _server.abort_step("on second thoughts"))
	await _expect_abort(["on second thoughts"], "on second thoughts")
	await _pay(func() -> void: find(_server, "taker").gold = -5)
	await _expect_abort(["thing.gold"], "thing.gold: -4 is out of the range of u8")
	await _check_requests()

	_server.stop()
	_server.abort_on_error = false
	_server.server_name = "careless"
	await start([_server])
	await owned(_server, "taker")
	await owned(_server, "giver")
	find(_server, "giver").gold -= 1
	await _server.stepped
	find(_server, "taker").gold = 300
	await _server.stepped
	expect_errors(["thing.gold: 300 is out of the range"])
	same([find(_server, "giver").gold, find(_server, "taker").gold], [8, 1])


func _pay(midway: Callable) -> void:
	await owned(_server, "taker")
	var giver: Thing = await owned(_server, "giver")
	giver.gold -= 1
	midway.call()
	find(_server, "taker").gold += 1


func _expect_abort(errors: PackedStringArray, reason: String) -> void:
	same(reason in (await next(_server.step_aborted))[0], true)
	expect_errors(errors)
	same([(await owned(_server, "giver")).gold, (await owned(_server, "taker")).gold], [9, 1])
	for step: int in CALM_STEPS:
		await _server.stepped


func _on_entity_added(entity: QuadmeshEntity) -> void:
	entity.command_received.connect(_on_command)


func _on_command(command: QuadmeshCommand) -> void:
	find(_server, "giver").gold -= 1
	command.accept([])
	_nothing.get_name()
	find(_server, "taker").gold += 1


## What a client sent is tried once more after the abort, and then set aside.
func _check_requests() -> void:
	var client: QuadmeshClient = new_client()
	listen([client.command_rejected])
	client.join(Options.read("ada"))
	await client.input_due
	var asked: int = client.send_command([])
	await next(_server.step_aborted)
	await _expect_abort(["null", "errors.gd", "null", "errors.gd"], "errors.gd")
	var rejection: Array = await next(client.command_rejected)
	same([rejection[0], "in quarantine" in rejection[1]], [asked, true])

	# `_apply_input` reads the first byte of an input that has none. The client does not predict.
	client.set_process(false)
	client.send_input([])
	client.send_input([3])
	await next(_server.step_aborted)
	await _expect_abort(["Out of bounds", "thing.gd", "Out of bounds", "thing.gd"], "thing.gd")
	await reads(_server, "ada", "position", Vector2(103, 100))
	client.free()

	await _server.stepped
	var giver: Thing = find(_server, "giver")
	giver.entity.message_received.connect(func() -> void: pass)
	giver.entity.send(giver.entity.get_id(), [])
	await _expect_abort(["message_received", "message_received"], "message_received")
