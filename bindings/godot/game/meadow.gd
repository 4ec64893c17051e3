extends RefCounted
## Where the game is played: a disc in the middle of the default world.
## The origin never moves in a world of that size, so these are scene positions too.

const CENTRE := Vector2(4096, 4096)
const RADIUS := 330.0


static func confine(point: Vector2) -> Vector2:
	return CENTRE + (point - CENTRE).limit_length(RADIUS)


## The `index`th of `count` points that cover the meadow evenly, as a sunflower's seeds do.
static func spot(index: int, count: int) -> Vector2:
	var golden_angle: float = PI * (3.0 - sqrt(5.0))
	return CENTRE + Vector2.from_angle(index * golden_angle) * RADIUS * sqrt((index + 0.5) / count)
