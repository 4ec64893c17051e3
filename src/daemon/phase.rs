//! The parts of the tick thread's work. The daemon reads no clock, so it names each part as that
//! ends, and its caller does the timing.

macro_rules! phases {
    ($($(#[$doc:meta])* $phase:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Phase {
            $($(#[$doc])* $phase,)*
        }

        impl Phase {
            /// Their labels in the metrics, in the order of their numbers.
            pub const NAMES: [&'static str; [$($name),*].len()] = [$($name),*];
        }
    };
}

phases! {
    /// Reading the sockets.
    Receive "receive",
    Commits "commits",
    /// Waking sleepers, and putting them to sleep.
    Sleep "sleep",
    /// Logins, inputs and commands.
    Inputs "inputs",
    Handoffs "handoffs",
    /// Ghosts, awards and mail for the nodes.
    Ghosts "ghosts",
    /// Cutting records and checkpoints.
    Saving "saving",
    Snapshots "snapshots",
    Balancing "balancing",
    Send "send",
    /// Answering HTTP.
    Queries "queries",
}
