extends Node2D
## Something that is drawn as soft discs of light.

const EMBER := Color(1.0, 0.62, 0.22)

static var _disc: GradientTexture2D
static var _additive: CanvasItemMaterial


static func _static_init() -> void:
	_additive = CanvasItemMaterial.new()
	_additive.blend_mode = CanvasItemMaterial.BLEND_MODE_ADD
	_disc = GradientTexture2D.new()
	_disc.fill = GradientTexture2D.FILL_RADIAL
	_disc.fill_from = Vector2(0.5, 0.5)
	_disc.fill_to = Vector2(1.0, 0.5)
	_disc.gradient = Gradient.new()
	_disc.gradient.offsets = [0.0, 0.3, 0.65, 1.0]
	_disc.gradient.colors = [
		Color(1, 1, 1, 1), Color(1, 1, 1, 0.6), Color(1, 1, 1, 0.16), Color(1, 1, 1, 0)
	]


func _enter_tree() -> void:
	material = _additive


func shine(at: Vector2, radius: float, colour: Color) -> void:
	draw_texture_rect(_disc, Rect2(at, Vector2.ZERO).grow(radius), false, colour)


func shine_ember(at: Vector2, size: float) -> void:
	shine(at, 13.0 * size, Color(EMBER, 0.5))
	shine(at, 4.5 * size, Color(1.0, 0.92, 0.7))
