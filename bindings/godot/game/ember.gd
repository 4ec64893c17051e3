extends Node2D
## It drifts in a small circle, and gives itself to the first wisp that touches it.

const TOUCH := 18.0

var phase: float

@onready var entity: QuadmeshEntity = $Entity


func _tick(tick: int) -> void:
	position += Vector2.from_angle(phase + tick * 0.05) * 0.4
	for other: QuadmeshEntity in entity.near(TOUCH):
		# The owner gives, in the step that despawns it, so no ember is taken twice.
		if other.kind == "wisp" and entity.send(other.get_id(), "found".to_utf8_buffer()):
			entity.despawn()
			return
