extends Node2D
## An entity with a property of each type.

const FIELDS: PackedStringArray = [
	"flag",
	"whole",
	"real",
	"text",
	"word",
	"data",
	"flat",
	"solid",
	"turn",
	"numbers",
	"stock",
	"names",
	"path",
	"cells",
	"pages",
	"pose",
	"anything",
	"bag",
	"modulate",
	"rotation",
	"small: u8",
	"single: f32",
	"coarse: Quantised<4>",
	"friend: EntityId",
	"maybe: Option<i16>",
	"hats: Vec<{owner: String, feathers: u8}>",
	"grid: BTreeMap<u8, Vec<bool>>",
]

var flag: bool
var whole: int
var real: float
var text: String
var word: StringName
var data: PackedByteArray
var flat: Vector2
var solid: Vector3
var turn: Quaternion
var numbers: Array[int]
var stock: Dictionary[String, int]
var names: PackedStringArray
var path: PackedVector2Array
var cells: Array[Vector2i]
var pages: Array[PackedByteArray]
var pose: Transform3D
var anything: Variant
var bag: Dictionary
var small: int
var single: float
var coarse: float
var friend: int
var maybe: Variant
var hats: Array[Dictionary]
var grid: Dictionary


func fill() -> void:
	flag = true
	whole = 1 << 63
	real = 0.1
	text = "héllo ✓"
	word = &"word"
	data = [0, 255]
	flat = Vector2(1.5, -2)
	solid = Vector3(1, 2, 3)
	turn = Quaternion(0.5, 0.5, 0.5, 0.5)
	numbers = [3, -4]
	stock = {"rope": 2}
	names = ["a", ""]
	path = [Vector2.ONE]
	cells = [Vector2i(7, -7)]
	pose = Transform3D.FLIP_X
	anything = [1, "two", {3: Rect2(1, 2, 3, 4)}]
	bag = {"nested": [null, 2.5]}
	modulate = Color.TOMATO
	rotation = 0.75
	small = 255
	single = 0.1
	coarse = 1.3
	friend = -1
	maybe = -7
	hats = [{owner = "ada"}]
	grid = {1: [true, false]}


## Each value with its type, and the types of its elements.
func describe() -> String:
	var values: Array = []
	for field: String in FIELDS:
		values.append(get(field.get_slice(":", 0)))
	return var_to_str(values)
