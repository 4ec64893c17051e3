extends QuadmeshServer
## One of the game's servers. It takes `--server=NAME` and `--secret=FILE`, and perhaps
## `--daemon=ADDRESS` and `--area=X,Y,WIDTH,HEIGHT`.

const Ember := preload("res://ember.gd")
const Meadow := preload("res://meadow.gd")
const Options := preload("res://options.gd")
const Wisp := preload("res://wisp.gd")

const EMBER := preload("res://ember.tscn")
const WISP := preload("res://wisp.tscn")
## Each is always on the ground, with a wisp, or in the mail.
const EMBERS := 90


func _ready() -> void:
	server_name = Options.read("server")
	daemon = Options.read("daemon", daemon)
	var sides: PackedFloat64Array = Options.read("area").split_floats(",", false)
	if sides.size() == 4:
		area = Rect2(sides[0], sides[1], sides[2], sides[3])

	world_created.connect(_on_world_created)
	join_requested.connect(_on_join_requested)
	entity_added.connect(_on_entity_added)
	dead_letter.connect(_drop_ember.bind(Meadow.CENTRE).unbind(3))
	link_changed.connect(_on_link_changed)
	drain_changed.connect(_on_drain_changed)
	refused.connect(get_tree().quit.bind(1).unbind(1))

	var secret: String = FileAccess.get_file_as_string(Options.read("secret"))
	if secret.is_empty():
		printerr("--secret must be the full path of the daemon's data/secret.key")
		get_tree().quit(1)
	elif not start(secret):
		get_tree().quit(1)


func _on_world_created() -> void:
	for index: int in EMBERS:
		_drop_ember(Meadow.spot(index, EMBERS))


func _on_join_requested(join: QuadmeshJoin) -> void:
	var wisp: Wisp = WISP.instantiate()
	wisp.title = join.player
	wisp.position = Meadow.CENTRE + Vector2.from_angle(randf() * TAU) * 60.0
	join.accept(wisp)


func _on_entity_added(entity: QuadmeshEntity) -> void:
	var wisp: Wisp = entity.get_parent() as Wisp
	if wisp:
		wisp.spilled.connect(_drop_ember)


func _drop_ember(at: Vector2) -> void:
	var ember: Ember = EMBER.instantiate()
	ember.position = at
	ember.phase = randf() * TAU
	if not spawn(ember):
		ember.free()
		abort_step("an ember would be lost")


func _on_link_changed(has_link: bool) -> void:
	print(server_name, " is in the mesh" if has_link else " is waiting for the daemon")


func _on_drain_changed(state: String) -> void:
	if state == "done":
		get_tree().quit()
