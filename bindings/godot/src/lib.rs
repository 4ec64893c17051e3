//! quadmesh for Godot 4.
