//! The `quadtree` module.
