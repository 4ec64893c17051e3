extends "res://tests/case.gd"
## The game of tests/bindings/trouble.rs, whose player makes its server slow, and then fail.

const Pawn := preload("res://tests/pawn.gd")

const BYSTANDERS := 8

var _pawn_scene: PackedScene


func run() -> void:
	_pawn_scene = scene_of(Pawn.new(), "pawn", {for_everyone = ["steps: u64", "is_poison"]})
	if Options.read("server"):
		await _serve()
	else:
		await _play()


func _serve() -> void:
	var server: QuadmeshServer = new_server(Options.read("server"))
	server.scenes = [_pawn_scene]
	server.set_meta("hangs", Options.read("failure") == "hang")
	server.join_requested.connect(_on_join_requested.bind(server))
	server.start(secret)
	while true:
		await server.stepped
		if server.get_meta("is_slow", false):
			OS.delay_msec(40)


func _on_join_requested(join: QuadmeshJoin, server: QuadmeshServer) -> void:
	join.accept(_pawn_scene.instantiate())
	for count: int in BYSTANDERS:
		server.spawn(_pawn_scene.instantiate())


func _play() -> void:
	var client: QuadmeshClient = new_client()
	client.scenes = [_pawn_scene]
	listen([client.command_rejected])
	same(client.get_time_rate(), 1.0)
	client.join(Options.read("ada"))
	await client.embarked
	client.send_command(bytes("slow"))
	await until("a slow clock", func() -> bool: return client.get_time_rate() < 1.0)
	client.send_command(bytes("fail"))
	same("in quarantine" in (await next(client.command_rejected))[1], true)
	client.send_command(bytes("poison"))
	await until("the end", func() -> bool: return client.get_state() == "closed")
	same(client.get_refusal()["kind"], "quarantined")
