extends Node3D
## A body in 3D, which an input moves east by a number of steps of the grid.


func _apply_input(input: PackedByteArray) -> void:
	position.x += input.decode_u16(0) / 256.0
