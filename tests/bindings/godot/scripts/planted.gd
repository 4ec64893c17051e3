extends "res://tests/case.gd"
## Four faults, each of which must be noticed.


func run() -> void:
	same(1, 1.0)
	refused(false, "a cause that nobody logged")
	push_error("a cause")
	refused(true, "a cause")
	push_error("an error that nobody expects")
