extends Node
## Runs a server if the command line names one, and a client otherwise.

const Options := preload("res://options.gd")


func _ready() -> void:
	var path: String = "res://server.tscn" if Options.read("server") else "res://client.tscn"
	var scene: PackedScene = load(path)
	add_child(scene.instantiate())
