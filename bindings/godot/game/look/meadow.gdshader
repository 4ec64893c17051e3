shader_type canvas_item;
// Dark grass, in a ring of standing stones. The rectangle is 880 units wide.

const float HALF = 440.0;
const float RING = 352.0;

float scatter(vec2 cell) {
	return fract(sin(cell.x * 41.7 + cell.y * 289.3) * 9137.13);
}

float patches(vec2 at) {
	vec2 cell = floor(at);
	vec2 way = smoothstep(0.0, 1.0, fract(at));
	float near = mix(scatter(cell), scatter(cell + vec2(1.0, 0.0)), way.x);
	float far = mix(scatter(cell + vec2(0.0, 1.0)), scatter(cell + vec2(1.0)), way.x);
	return mix(near, far, way.y);
}

void fragment() {
	vec2 at = (UV - 0.5) * 2.0 * HALF;
	float moss = 0.65 * patches(at / 70.0) + 0.35 * patches(at / 23.0);
	vec3 colour = mix(vec3(0.025, 0.05, 0.075), vec3(0.05, 0.11, 0.12), moss);

	vec2 cell = floor(at / 16.0);
	vec2 blade = fract(at / 16.0) - 0.5 - (vec2(scatter(cell), scatter(cell.yx + 7.0)) - 0.5) * 0.45;
	blade.x += blade.y * 0.35 * sin(TIME * 1.3 + cell.x * 0.4 + cell.y);
	colour += vec3(0.04, 0.09, 0.08) * moss * (1.0 - smoothstep(0.1, 0.26, length(blade * vec2(4.5, 1.0))));

	float along = (fract(atan(at.y, at.x) / TAU * 56.0) - 0.5) * TAU * RING / 56.0;
	float stone = 1.0 - smoothstep(5.0, 6.0, length(vec2(along * 0.7, length(at) - RING)));
	colour = mix(colour, vec3(0.16, 0.2, 0.27), stone);
	COLOR = vec4(colour, 1.0 - smoothstep(RING, HALF, length(at)));
}
