//! Scenarios on the simulator's stage: the shipping code, under faults, in simulated time.

mod recovery;
