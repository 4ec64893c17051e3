extends RefCounted
## The game's own options, which follow `--` on the command line as `--name=value`.


static func read(option: String, otherwise: String = "") -> String:
	var prefix: String = "--%s=" % option
	for argument: String in OS.get_cmdline_user_args():
		if argument.begins_with(prefix):
			return argument.trim_prefix(prefix)
	return otherwise
