#![no_main]

quadmesh_fuzz::target!(quadmesh_fuzz::ARCHIVE);
