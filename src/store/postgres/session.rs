//! One connection that is made again after any failure, and on which nothing waits for ever.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error};

use super::Database;
use crate::store::Fault;

/// For the lookup, TCP, TLS and the login together.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);

/// The statements count on these, whatever the server's defaults.
const SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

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
    connection: Option<(Client, AbortHandle)>,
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
            if self.connection.is_none() {
                within(LOGIN_TIMEOUT, self.log_in()).await?;
            }
            let (client, _) = self.connection.as_ref().expect("it has just logged in");
            work(client).await
        });
        if outcome.is_err()
            && let Some((_, task)) = self.connection.take()
        {
            task.abort();
        }
        self.runtime = Some(runtime);
        outcome.map_err(fault)
    }

    async fn log_in(&mut self) -> Result<(), Error> {
        let Database { config, tls, .. } = &self.database;
        let (client, connection) = config.connect(tls.clone()).await?;
        let task = tokio::spawn(connection).abort_handle();
        let (client, _) = self.connection.insert((client, task));
        let millis = self.statement_timeout.as_millis();
        let settings = format!("SET statement_timeout = {millis}; {SETTINGS}");
        client.batch_execute(&settings).await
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
fn fault(trouble: Trouble) -> Fault {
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
    let io = error.source().and_then(|it| it.downcast_ref::<io::Error>());
    let why = describe(&error);
    let is_refusal = error.code().is_some_and(|code| refusals.contains(code))
        || io.and_then(io::Error::get_ref).is_some_and(|it| it.is::<rustls::Error>())
        // These have no type of their own.
        || ["password missing", "does not support TLS"].iter().any(|end| why.ends_with(end));
    match is_refusal {
        true => Fault::Unusable(why),
        false => Fault::Unavailable(why),
    }
}

/// One line, without the server's details, which may quote a row.
pub fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
