extends SceneTree
## Prints a line for each thing of the extension's that a script or a saved scene can depend on.


func _initialize() -> void:
	var lines := PackedStringArray()
	for title: String in ClassDB.get_class_list():
		if title.begins_with("Quadmesh"):
			for line: String in _describe(title):
				lines.append("%s: %s" % [title, line])
	lines.sort()
	print("\n".join(lines))
	quit()


func _describe(title: String) -> PackedStringArray:
	var lines := PackedStringArray(["extends %s" % ClassDB.get_parent_class(title)])
	var accessors: Array[StringName] = []
	for property: Dictionary in ClassDB.class_get_property_list(title, true):
		var named: String = property["name"]
		var setter: StringName = ClassDB.class_get_property_setter(title, named)
		accessors.append_array([setter, ClassDB.class_get_property_getter(title, named)])
		if setter:
			# A scene does not save a default, so a new default would change old scenes.
			var initial: Variant = ClassDB.class_get_property_default_value(title, named)
			lines.append("var %s = %s" % [_declaration(property), var_to_str(initial)])
		else:
			lines.append("readonly %s" % _declaration(property))
	for each: Dictionary in ClassDB.class_get_signal_list(title, true):
		lines.append("signal %s" % _signature(each))
	for method: Dictionary in ClassDB.class_get_method_list(title, true):
		if method["name"] not in accessors:
			lines.append("func %s -> %s" % [_signature(method), _type(method["return"])])
	return lines


func _signature(callable: Dictionary) -> String:
	var parameters: Array = callable["args"]
	var defaults: Array = callable["default_args"]
	var parts: Array = parameters.map(_declaration)
	for back: int in range(-defaults.size(), 0):
		parts[back] += " = %s" % var_to_str(defaults[back])
	return "%s(%s)" % [callable["name"], ", ".join(parts)]


func _declaration(property: Dictionary) -> String:
	return "%s: %s" % [property["name"], _type(property)]


func _type(property: Dictionary) -> String:
	var hint: String = property["hint_string"]
	match property["type"]:
		TYPE_NIL:
			return "Variant" if property["usage"] & PROPERTY_USAGE_NIL_IS_VARIANT else "void"
		TYPE_OBJECT:
			return property["class_name"]
		TYPE_ARRAY when hint:
			return "Array[%s]" % hint.rsplit(":", true, 1)[-1]
	return type_string(property["type"])
