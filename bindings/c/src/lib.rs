//! quadmesh for C and C++.
