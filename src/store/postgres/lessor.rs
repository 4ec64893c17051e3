//! The lease, as the database keeps it by its own clock.
//!
//! Each request is one statement, so a daemon that freezes or is cut off holds up nobody.
//!
//! A holder's connections each share an advisory lock on its term. When its process dies, they
//! close and the lock is free, so its lease counts as lapsed at once. That is safe, since the next
//! term fences whatever it may still write. A daemon of store format 1 takes no such lock, and
//! must not lose its last changes to a newer standby during an upgrade.

use std::time::Duration;

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::session::{Session, Trouble, lacks_tables, within};
use super::{Database, PATIENCE};
use crate::daemon::lease::{Answer, Request};
use crate::store::{Fault, StoreError};
use crate::transport::Pin;

/// `term` is a key, so a save that has locked it holds up a takeover, and no renewal. The advisory
/// lock keeps two first daemons from making the tables at once.
const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('quadmesh'));
    CREATE TABLE IF NOT EXISTS quadmesh_lease (
        one boolean PRIMARY KEY DEFAULT true CHECK (one),
        term bigint NOT NULL UNIQUE,
        expires timestamptz,
        pin bytea NOT NULL);
    CREATE TABLE IF NOT EXISTS quadmesh_world (
        one boolean PRIMARY KEY DEFAULT true CHECK (one),
        format bigint NOT NULL,
        term bigint NOT NULL,
        save bigint NOT NULL,
        directory bytea NOT NULL);
    CREATE TABLE IF NOT EXISTS quadmesh_pages (key bigint PRIMARY KEY, page bytea NOT NULL);
    ALTER TABLE quadmesh_pages ALTER page SET STORAGE EXTERNAL";

/// Whether the lease is in force. It is null if the lease is free.
macro_rules! is_held {
    () => {
        "(lease.expires > clock_timestamp() AND CASE
            WHEN EXISTS (SELECT FROM quadmesh_world WHERE term = lease.term AND format > 1)
            THEN NOT pg_try_advisory_xact_lock(lease.term) ELSE true END)"
    };
}

const LOOK: &str = concat!("SELECT ", is_held!(), ", pin FROM quadmesh_lease AS lease");

/// A standby that follows the journal shares the advisory lock on this pair of keys.
pub const STAND_BY: &str = "SELECT pg_advisory_lock_shared(hashtext('quadmesh'), 1)";
pub const STAND_DOWN: &str = "SELECT pg_advisory_unlock_all()";
const HAS_STANDBY: &str = "SELECT NOT pg_try_advisory_xact_lock(hashtext('quadmesh'), 1)";

/// A term follows the clock, so that none is given twice even by a database that was put back to
/// an earlier state, as when a replica takes over.
const TAKE: &str = concat!(
    "
    INSERT INTO quadmesh_lease AS lease (term, expires, pin)
    VALUES (extract(epoch FROM clock_timestamp()) * 1e6, clock_timestamp() + $1 * interval '1s', $2)
    ON CONFLICT (one) DO UPDATE
    SET term = greatest(lease.term + 1, excluded.term),
        expires = clock_timestamp() + $1 * interval '1s',
        pin = excluded.pin
    WHERE ",
    is_held!(),
    " IS NOT TRUE
    RETURNING term, pg_try_advisory_lock_shared(term)"
);

/// Succeeds once in a database's life, and leaves the lease free.
const CLAIM: &str = "
    INSERT INTO quadmesh_lease (term, pin) SELECT 0, '' WHERE NOT EXISTS (SELECT FROM quadmesh_world)
    ON CONFLICT DO NOTHING RETURNING term";

const RENEW: &str = "
    UPDATE quadmesh_lease SET expires = clock_timestamp() + $1 * interval '1s'
    WHERE term = $2 RETURNING term, pg_try_advisory_lock_shared(term)";

const RELEASE: &str =
    "UPDATE quadmesh_lease SET term = term + 1, expires = NULL WHERE term = $1 RETURNING term";

/// A standby logs in afresh after this many leases, to learn whether its credentials still work.
const LEASES_PER_LOGIN: u32 = 5;

/// Answers requests for the lease, as [`crate::daemon::lease::Record`] does.
pub struct Lessor {
    session: Session,
    length: Duration,
    pin: Option<Pin>,
}

impl Lessor {
    /// `pin` is a daemon's own. A look fails if it finds a holder that has another.
    pub fn new(database: &Database, length: Duration, pin: Option<Pin>) -> Self {
        Self {
            session: Session::new(database, length / 2),
            length,
            pin,
        }
    }

    pub fn ask(&mut self, request: Request) -> Result<Answer, StoreError> {
        let (length, pin) = (self.length, self.pin);
        let pin = pin.as_ref().map_or(&[][..], |pin| &pin.0);
        match request {
            Request::Look => self.session.close_if_older(length * LEASES_PER_LOGIN),
            // Loading the world takes a new login, and a daemon that cannot must leave the lease.
            Request::Take => self.session.close_if_older(Duration::ZERO),
            Request::Renew(_) | Request::Release(_) => {}
        }
        let answered = self.session.run(async |client| {
            let row = match (execute(client, request, length, pin).await, request) {
                (Err(trouble), Request::Take) if lacks_tables(&trouble) => {
                    within(length, client.batch_execute(CREATE)).await?;
                    execute(client, request, length, pin).await?
                }
                (Err(trouble), _) if lacks_tables(&trouble) => None,
                (row, _) => row?,
            };
            read(request, row)
        });
        let (answer, holder) = answered.map_err(|fault| fault.of(&self.session.database.name))?;
        if !pin.is_empty() && !holder.is_empty() && holder != pin {
            return Err(Fault::OtherSecret.of(&self.session.database.name));
        }
        Ok(answer)
    }

    /// Whether any daemon follows the journal, and could take over.
    pub fn has_standby(&mut self) -> Result<bool, StoreError> {
        let found = self.session.run(async |client| {
            let row = within(PATIENCE, client.query_typed_one(HAS_STANDBY, &[])).await?;
            Ok(row.try_get(0)?)
        });
        found.map_err(|fault| fault.of(&self.session.database.name))
    }

    /// Whether this is the first daemon ever to use the database.
    pub fn claim_new(&mut self) -> Result<bool, StoreError> {
        let claimed = self.session.run(async |client| {
            let claim = || within(PATIENCE, client.query_typed_opt(CLAIM, &[]));
            match claim().await {
                Err(trouble) if lacks_tables(&trouble) => {
                    within(PATIENCE, client.batch_execute(CREATE)).await?;
                    claim().await
                }
                row => row,
            }
        });
        let row = claimed.map_err(|fault| fault.of(&self.session.database.name))?;
        Ok(row.is_some())
    }
}

async fn execute(
    client: &Client,
    request: Request,
    length: Duration,
    pin: &[u8],
) -> Result<Option<Row>, Trouble> {
    let seconds = length.as_secs_f64();
    let term = match request {
        Request::Renew(term) | Request::Release(term) => term.cast_signed(),
        Request::Look | Request::Take => 0,
    };
    let (statement, values): (_, &[(&(dyn ToSql + Sync), Type)]) = match request {
        Request::Look => (LOOK, &[]),
        Request::Take => (TAKE, &[(&seconds, Type::FLOAT8), (&pin, Type::BYTEA)]),
        Request::Renew(_) => (RENEW, &[(&seconds, Type::FLOAT8), (&term, Type::INT8)]),
        Request::Release(_) => (RELEASE, &[(&term, Type::INT8)]),
    };
    within(length * 2 / 3, client.query_typed_opt(statement, values)).await
}

/// The answer, and the pin of a holder that a look has found.
fn read(request: Request, row: Option<Row>) -> Result<(Answer, Vec<u8>), Trouble> {
    let answer = match (request, row) {
        (Request::Look, Some(row)) => match row.try_get(0)? {
            Some(true) => return Ok((Answer::Held, row.try_get(1)?)),
            Some(false) => Answer::Lapsed,
            None => Answer::Free,
        },
        (Request::Look, None) | (Request::Release(_), Some(_)) => Answer::Free,
        (_, Some(row)) => Answer::Granted(row.try_get::<_, i64>(0)?.cast_unsigned()),
        (_, None) => Answer::Held,
    };
    Ok((answer, Vec::new()))
}
