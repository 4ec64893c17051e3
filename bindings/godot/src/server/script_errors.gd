extends Logger
## Notes the first script error on the main thread. The engine tells nobody else of one.

var first: String = ""


func _log_error(
	function: String,
	file: String,
	line: int,
	code: String,
	rationale: String,
	_editor_notify: bool,
	error_type: int,
	_script_backtraces: Array[ScriptBacktrace]
) -> void:
	if OS.get_thread_caller_id() != OS.get_main_thread_id() or not first.is_empty():
		return
	if error_type == ERROR_TYPE_SCRIPT:
		first = "%s:%d: %s" % [file, line, rationale if rationale else code]
	elif function == "emit_signalp":
		# A handler whose parameters do not fit its signal was not run at all.
		first = rationale if rationale else code
