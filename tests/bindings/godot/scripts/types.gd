extends SceneTree
## Compiles every script of the project, whose settings make an untyped declaration an error.


func _initialize() -> void:
	var is_sound: bool = true
	for folder: String in ["res://", "res://look/", "res://tests/"]:
		for file: String in DirAccess.get_files_at(folder):
			if file.ends_with(".gd"):
				var script: GDScript = load(folder + file)
				is_sound = is_sound and script != null and script.can_instantiate()
	if is_sound:
		print("all checks passed")
	quit(0 if is_sound else 1)
