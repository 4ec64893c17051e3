extends QuadmeshClient
## The player's side. It takes `--token=TOKEN`, where a released game would ask its login service.

const Glow := preload("res://look/glow.gd")
const Options := preload("res://options.gd")
const Spark := preload("res://look/spark.gd")
const Wisp := preload("res://wisp.gd")

@onready var _camera: Camera2D = $Camera
@onready var _fade: Timer = $Hud/Fade
@onready var _message: Label = $Hud/Message
@onready var _score: Label = $Hud/Score


func _ready() -> void:
	input_due.connect(_on_input_due)
	entity_added.connect(_on_entity_added)
	notice_received.connect(_on_notice_received)
	disconnected.connect(_on_disconnected)
	joined.connect(_say.bind("Waiting for a server..."))
	embarked.connect(_say.bind("").unbind(1))
	command_rejected.connect(_on_command_rejected)
	_fade.timeout.connect(_say.bind(""))

	var token: String = Options.read("token")
	if token and join(token):
		_say("Connecting...")
	else:
		_say("Start the game with: -- --token=$(quadmesh token --player NAME)")


func _physics_process(_delta: float) -> void:
	if get_avatar():
		var wisp: Wisp = get_avatar().get_parent()
		_camera.position = wisp.position
		_score.text = "Embers %d     Caught %d" % [wisp.embers, wisp.caught]


func _unhandled_input(event: InputEvent) -> void:
	if event.is_action_pressed("ui_accept") and get_state() == "embarked":
		send_command("throw".to_utf8_buffer())


func _on_input_due() -> void:
	send_input(Wisp.pack_input(Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")))


func _on_entity_added(entity: QuadmeshEntity) -> void:
	entity.get_parent().add_child(Glow.new(entity))


func _on_notice_received(about: int, body: PackedByteArray) -> void:
	var target: int = bytes_to_var(body)
	if get_entity(about) and get_entity(target):
		add_child(Spark.new(get_entity(about).get_parent(), get_entity(target).get_parent()))


func _on_disconnected(reason: String, is_final: bool) -> void:
	_say(("Disconnected: %s" if is_final else "Trying again: %s") % reason)


func _on_command_rejected(_command: int, reason: String) -> void:
	_say(reason)
	_fade.start()


func _say(text: String) -> void:
	_fade.stop()
	_message.text = text
