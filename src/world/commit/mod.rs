//! A node's commit, which is checked whole and only then applied.

mod apply;
mod check;
mod error;
mod ops;
mod row_updates;
mod tasks;
mod updates;

pub use apply::Applied;
pub use error::CommitError;
pub use tasks::Checked;
