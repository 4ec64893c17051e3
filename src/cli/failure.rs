//! How a command ends badly.

use std::fmt::{self, Display};
use std::process::ExitCode;

use super::{logging, note, printable};
use crate::config::ConfigError;

/// One line for the user, and an exit status.
#[derive(Clone, Debug)]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Bad usage, config or input file: exit status 2.
    pub fn usage(message: impl Display) -> Self {
        let message = message.to_string();
        Self { status: 2, message }
    }

    /// Failed while running, or a check failed: exit status 1.
    pub fn failed(message: impl Display) -> Self {
        let message = message.to_string();
        Self { status: 1, message }
    }

    /// The same, with advice.
    pub fn and(self, advice: impl Display) -> Self {
        let message = format!("{}; {advice}", self.message);
        Self { message, ..self }
    }

    pub(super) fn report(&self) -> ExitCode {
        if logging::is_json() {
            tracing::error!("{}", self.message);
        } else {
            note(format_args!("error: {self}"));
        }
        ExitCode::from(self.status)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(error)
    }
}
