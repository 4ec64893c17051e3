extends Node2D
## The second version of a class, whose first kept `gold` as a number.

var label: String
var coins: String


func _migrate(old: Node) -> void:
	coins = "%d coins" % old.get("gold")
