//! The archive in PostgreSQL: a row for each pack.
//!
//! The bytes are stored uncompressed, so the server reads a block without the rest of its pack.

use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::session::{Session, lacks_tables, within};
use super::{Database, LONGEST_STATEMENT, journal, time_limit};
use crate::store::Fault;
use crate::world::archive::{ArchiveError, PackId, Packs};

const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('quadmesh'));
    CREATE TABLE IF NOT EXISTS quadmesh_packs (id text PRIMARY KEY, bytes bytea NOT NULL);
    ALTER TABLE quadmesh_packs ALTER bytes SET STORAGE EXTERNAL";

const READ: &str = "SELECT substr(bytes, $2 + 1, $3) FROM quadmesh_packs WHERE id = $1";

const WRITE: &str = "
    INSERT INTO quadmesh_packs SELECT $1, $3 FROM quadmesh_lease WHERE term = $2
    ON CONFLICT (id) DO UPDATE SET bytes = excluded.bytes RETURNING true";

const LIST: &str = "SELECT id FROM quadmesh_packs";

const DELETE: &str = "
    DELETE FROM quadmesh_packs WHERE id = $1 AND EXISTS (SELECT FROM quadmesh_lease WHERE term = $2)";

/// One for reads and one for merges. A dump or a backup beside those logs in for itself.
const IDLE_SESSIONS: usize = 3;

pub struct PackTable {
    database: Database,
    /// The lease's, without which it changes nothing.
    term: i64,
    idle: Mutex<Vec<Session>>,
}

impl std::fmt::Debug for PackTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.database.name)
    }
}

type Values<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

impl PackTable {
    pub fn new(database: &Database, term: u64) -> Self {
        Self {
            database: database.clone(),
            term: term.cast_signed(),
            idle: Mutex::default(),
        }
    }

    fn unavailable(&self, fault: Fault) -> ArchiveError {
        ArchiveError::Unavailable(fault.of(&self.database.name).to_string())
    }

    /// `bytes` is how much it moves. A missing table counts as empty, but for a write.
    fn query(
        &self,
        statement: &str,
        values: Values<'_>,
        bytes: usize,
    ) -> Result<Vec<Row>, ArchiveError> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let run = |mut session: Session| {
            let rows = session.run(async |client| {
                let query = || within(time_limit(bytes), client.query_typed(statement, values));
                match query().await {
                    Err(trouble) if lacks_tables(&trouble) && statement == WRITE => {
                        within(time_limit(0), client.batch_execute(CREATE)).await?;
                        query().await
                    }
                    Err(trouble) if lacks_tables(&trouble) => Ok(Vec::new()),
                    rows => rows,
                }
            })?;
            let mut idle = idle();
            let has_room = idle.len() < IDLE_SESSIONS;
            idle.extend(has_room.then_some(session));
            Ok(rows)
        };
        // A connection that was idle may have been closed, and each statement can be repeated.
        let earlier = idle().pop();
        let rows = earlier.and_then(|session| run(session).ok());
        let anew = || run(Session::new(&self.database, LONGEST_STATEMENT));
        rows.map_or_else(anew, Ok)
            .map_err(|fault| self.unavailable(fault))
    }
}

impl Packs for PackTable {
    fn read(&self, pack: PackId, offset: u32, len: u32) -> Result<Bytes, ArchiveError> {
        // No value is longer than this, and the server's sum of the two must not overflow.
        let [from, count] = [offset, len].map(|it| it.min((1 << 30) - 1).cast_signed());
        let id = pack.to_string();
        let values: Values<'_> = &[(&id, Type::TEXT), (&from, Type::INT4), (&count, Type::INT4)];
        let row = self.query(READ, values, len as usize)?.pop();
        let row = row.ok_or_else(|| ArchiveError::missing(pack))?;
        journal::bytes(&row, 0).map_err(|fault| self.unavailable(fault))
    }

    fn write(&self, pack: PackId, bytes: &[u8]) -> Result<(), ArchiveError> {
        let id = pack.to_string();
        let values: Values<'_> = &[
            (&id, Type::TEXT),
            (&self.term, Type::INT8),
            (&bytes, Type::BYTEA),
        ];
        match self.query(WRITE, values, bytes.len())?.is_empty() {
            true => Err(self.unavailable(Fault::Fenced)),
            false => Ok(()),
        }
    }

    fn list(&self) -> Result<Vec<PackId>, ArchiveError> {
        let rows = self.query(LIST, &[], 0)?;
        let ids = rows
            .iter()
            .filter_map(|row| PackId::parse(row.try_get(0).ok()?));
        Ok(ids.collect())
    }

    fn delete(&self, pack: PackId) -> Result<(), ArchiveError> {
        let values: Values<'_> = &[(&pack.to_string(), Type::TEXT), (&self.term, Type::INT8)];
        self.query(DELETE, values, 0).map(drop)
    }
}
