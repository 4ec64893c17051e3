//! One connection that is made again after any failure, and on which nothing waits for ever.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error};

use super::Database;
use super::login::{Connection, log_in};
use crate::store::Fault;

/// Why an exchange with the database came to nothing.
#[derive(Debug)]
pub enum Trouble {
    Silent(Duration),
    Failed(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub async fn within<T, E: Into<Trouble>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, Trouble> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome
        .map_err(|_| Trouble::Silent(limit))?
        .map_err(E::into)
}

/// Whether no daemon has made the tables yet.
pub fn lacks_tables(trouble: &Trouble) -> bool {
    matches!(trouble, Trouble::Failed(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE))
}

pub struct Session {
    pub database: Database,
    /// The server gives a statement up after this long, so that those which we gave up do not pile.
    statement_timeout: Duration,
    connection: Option<Connection>,
    runtime: Option<Runtime>,
}

impl Session {
    pub fn new(database: &Database, statement_timeout: Duration) -> Self {
        Self {
            database: database.clone(),
            statement_timeout,
            connection: None,
            runtime: None,
        }
    }

    /// Blocks. `work` must put each of its waits [`within`] a limit.
    pub fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&Client) -> Result<T, Trouble>,
    ) -> Result<T, Fault> {
        let runtime = match self.runtime.take() {
            Some(runtime) => Ok(runtime),
            None => (tokio::runtime::Builder::new_current_thread().enable_all()).build(),
        };
        let runtime = runtime.map_err(|cause| Fault::Unavailable(cause.to_string()))?;
        let outcome = runtime.block_on(async {
            let connection = match self.connection.take() {
                Some(connection) => connection,
                None => log_in(&self.database, self.statement_timeout).await?,
            };
            let done = work(&connection.client).await.map_err(fault)?;
            self.connection = Some(connection);
            Ok(done)
        });
        // The socket of a dropped connection closes only when the runtime runs.
        if outcome.is_err() {
            runtime.block_on(tokio::task::yield_now());
        }
        self.runtime = Some(runtime);
        outcome
    }

    /// Makes the next exchange log in again, if the last login is at least this old.
    pub fn close_if_older(&mut self, age: Duration) {
        let old = self.connection.take_if(|it| it.since.elapsed() >= age);
        if let (Some(connection), Some(runtime)) = (old, &self.runtime) {
            runtime.block_on(connection.close());
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A lookup that hangs must not be waited for.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Tells what waiting can mend from what it cannot.
pub fn fault(trouble: Trouble) -> Fault {
    let error = match trouble {
        Trouble::Silent(limit) => return Fault::Unavailable(format!("no answer in {limit:.1?}")),
        Trouble::Failed(error) => error,
    };
    let refusals = [
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
        SqlState::INVALID_PASSWORD,
        SqlState::INVALID_CATALOG_NAME,
        SqlState::INVALID_SCHEMA_NAME,
        SqlState::INSUFFICIENT_PRIVILEGE,
    ];
    let why = describe(&error);
    if error.code() == Some(&SqlState::DISK_FULL) {
        return Fault::Write(io::Error::new(io::ErrorKind::StorageFull, why));
    }
    let is_refusal = error.code().is_some_and(|code| refusals.contains(code))
        || is_tls_refusal(&error)
        // This has no type of its own.
        || why.ends_with("password missing");
    match is_refusal {
        true => Fault::Unusable(why),
        false => Fault::Unavailable(why),
    }
}

/// Whether the server has no TLS, or one side does not accept the other's certificate.
pub fn is_tls_refusal(error: &Error) -> bool {
    let io = error.source().and_then(|it| it.downcast_ref::<io::Error>());
    let cause = io.and_then(io::Error::get_ref);
    cause.is_some_and(|it| it.is::<rustls::Error>())
        || describe(error).ends_with("does not support TLS")
}

/// One line, without the server's details, which may quote a row.
pub fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
