//! The store that several daemons share: six tables in PostgreSQL.
//!
//! A save is one statement, which takes effect only if the lease still has the saver's term, and
//! keeps anyone from taking the lease until it has committed. So whoever takes over loads the last
//! save that will ever be made of an earlier term.

mod database;
mod journal;
mod lessor;
mod login;
mod packs;
mod passfile;
mod session;
mod tls;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

pub use database::Database;
pub use lessor::Lessor;

use super::directory::Directory;
use super::{Fault, Journal, Period, Place, Reader, Store, StoreError, TakeRecord, check_format};
use crate::daemon::lease::{Answer, Request};
use crate::world::archive::Packs;
use crate::world::{Checkpoint, POSITION, Pages, Position, STORE_FORMAT};
use session::{Session, Trouble, lacks_tables, within};

/// How long a load may wait for its next page, and a save beyond what its size allows it.
const PATIENCE: Duration = Duration::from_secs(5);
const SLOWEST_BYTES_PER_SECOND: f64 = 1e6;
const LONGEST_STATEMENT: Duration = Duration::from_secs(300);
/// The lease that a command takes, which it never renews.
const COMMAND_LEASE: Duration = Duration::from_secs(30);

/// One statement sees one checkpoint.
const LOAD: &str = "
    SELECT NULL::bigint, directory, format, term, save FROM quadmesh_world
    UNION ALL SELECT key, page, NULL, NULL, NULL FROM quadmesh_pages";

const LAST_SAVE: &str = "SELECT save FROM quadmesh_world";

const PAGE: &str = "SELECT page FROM quadmesh_pages WHERE key = $1";

/// A save that was given up may still be on its way. So `head` also demands that no save has come
/// between this statement's snapshot and its lock, and that none of this term is later.
const SAVE: &str = "
    WITH fence AS (
        SELECT pg_try_advisory_lock_shared(term) FROM quadmesh_lease WHERE term = $1 FOR KEY SHARE),
    earlier AS (SELECT term, save FROM quadmesh_world),
    head AS (
        INSERT INTO quadmesh_world AS world (term, save, format, directory)
        SELECT $1, $2, $3, $4 FROM fence
        WHERE $5 OR EXISTS (SELECT FROM earlier WHERE term = $6 AND save = $7)
        ON CONFLICT (one) DO UPDATE SET term = $1, save = $2, format = $3, directory = $4
        WHERE (world.term, world.save) = (SELECT term, save FROM earlier)
            AND (world.term <> $1 OR world.save < $2)
        RETURNING one),
    gone AS (
        DELETE FROM quadmesh_pages WHERE EXISTS (SELECT FROM head) AND key <> ALL ($8)),
    put AS (
        INSERT INTO quadmesh_pages SELECT * FROM unnest($9, $10) WHERE EXISTS (SELECT FROM head)
        ON CONFLICT (key) DO UPDATE SET page = excluded.page)
    SELECT EXISTS (SELECT FROM fence), EXISTS (SELECT FROM head)";

/// The checkpoint that the database is known to hold. Only on it can a partial one be laid.
#[derive(Clone, Default)]
struct Head {
    term: i64,
    save: i64,
    directory: Directory,
}

pub struct Postgres {
    session: Session,
    /// For the journal, if that has logged in ahead.
    journal_session: Option<Session>,
    term: u64,
    /// The number of the last save that was tried.
    saves: i64,
    has_saved: bool,
    head: Head,
    /// Set if it took the lease itself, and so releases it.
    lessor: Option<Lessor>,
}

impl Postgres {
    /// The store for the holder of the lease in `term`. It connects when it is first used.
    pub fn new(database: &Database, term: u64) -> Self {
        Self {
            session: Session::new(database, LONGEST_STATEMENT),
            journal_session: None,
            term,
            saves: 0,
            has_saved: false,
            head: Head::default(),
            lessor: None,
        }
    }

    /// Takes the lease for a command that ends soon, unless a daemon has it.
    pub fn open(database: &Database) -> Result<Self, StoreError> {
        let mut lessor = Lessor::new(database, COMMAND_LEASE, None);
        let Answer::Granted(term) = lessor.ask(Request::Take)? else {
            return Err(Fault::Locked.of(&database.name));
        };
        let mut store = Self::new(database, term);
        store.lessor = Some(lessor);
        Ok(store)
    }

    /// Makes this the store of the lease's holder in `term`. The journal logs in while `meanwhile`
    /// runs, since the world stands still for both.
    pub(super) fn enter_term<T>(&mut self, term: u64, meanwhile: impl FnOnce(&mut Self) -> T) -> T {
        let mut session = Session::new(&self.session.database, LONGEST_STATEMENT);
        let outcome = std::thread::scope(|scope| {
            // If either fails, the first append logs in, and says why it cannot.
            let log_in = || drop(session.run(async |_| Ok(())));
            drop(std::thread::Builder::new().spawn_scoped(scope, log_in));
            meanwhile(self)
        });
        (self.term, self.journal_session) = (term, Some(session));
        outcome
    }

    fn with_session<T>(
        &mut self,
        work: impl FnOnce(&mut Session) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        work(&mut self.session).map_err(|fault| fault.of(self.name()))
    }

    /// That of the checkpoint, which is not read.
    pub(super) fn position(&mut self) -> Result<Option<Position>, StoreError> {
        self.with_session(|session| {
            let rows = journal::query(session, PAGE, &[POSITION], PATIENCE)?;
            let page = |row| Ok((POSITION, journal::bytes(row, 0)?));
            let pages = rows.iter().map(page).collect::<Result<_, Fault>>()?;
            Ok(Position::of(&pages)?)
        })
    }

    /// Says that this connection is that of a standby which could take over, or is no longer.
    pub(super) fn announce_standby(&mut self, is_ready: bool) -> Result<(), StoreError> {
        let statement = if is_ready {
            lessor::STAND_BY
        } else {
            lessor::STAND_DOWN
        };
        self.with_session(|session| journal::query(session, statement, &[], PATIENCE).map(drop))
    }

    fn read_checked(&mut self) -> Result<(Head, Pages), Fault> {
        let (head, pages) = self.session.run(async |client| match rows(client).await {
            Err(trouble) if lacks_tables(&trouble) => Ok((None, Pages::new())),
            found => found,
        })?;
        let head = match head {
            Some((format, head)) => {
                check_format(format.try_into().map_err(Fault::damaged)?)?;
                head.directory.check(&pages)?;
                head
            }
            None if pages.is_empty() => Head::default(),
            None => return Err(Fault::damaged("it has no directory")),
        };
        Ok((head, pages))
    }

    fn write(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        // An earlier try at opening this term may have saved.
        if !std::mem::replace(&mut self.has_saved, true) {
            let rows = journal::query(&mut self.session, LAST_SAVE, &[], PATIENCE);
            let rows = rows.inspect_err(|_| self.has_saved = false)?;
            self.saves = rows
                .first()
                .and_then(|row| row.try_get(0).ok())
                .unwrap_or(0);
        }
        self.saves += 1;
        let mut head = Head {
            term: self.term.cast_signed(),
            save: self.saves,
            directory: self.head.directory.clone(),
        };
        head.directory.apply(checkpoint);
        let heads = (&self.head, &head);
        let outcome = self
            .session
            .run(async |client| put(client, heads, checkpoint).await);
        match outcome? {
            (false, _) => Err(Fault::Fenced),
            (true, false) => Err(Fault::Replaced),
            (true, true) => {
                self.head = head;
                Ok(())
            }
        }
    }
}

impl Reader for Postgres {
    fn name(&self) -> String {
        self.session.database.name.clone()
    }

    fn load(&mut self) -> Result<Pages, StoreError> {
        let (head, pages) = self.read_checked().map_err(|fault| fault.of(self.name()))?;
        // What a later load finds must not become the ground of the next save.
        if !self.has_saved {
            self.head = head;
        }
        Ok(pages)
    }

    fn records(&mut self, from: Place, take: TakeRecord<'_>) -> Result<(), StoreError> {
        self.with_session(|session| journal::records(session, from, take))
    }

    fn last_chain(&mut self) -> Result<Option<u64>, StoreError> {
        self.with_session(journal::last_chain)
    }

    fn bases(&mut self) -> Result<Vec<Place>, StoreError> {
        self.with_session(journal::bases)
    }

    fn base(&mut self, place: Place) -> Result<Option<Pages>, StoreError> {
        self.with_session(|session| journal::base(session, place))
    }

    fn packs(&self) -> Arc<dyn Packs> {
        Arc::new(packs::PackTable::new(&self.session.database, self.term))
    }
}

impl Store for Postgres {
    fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), StoreError> {
        self.write(checkpoint)
            .map_err(|fault| fault.of(self.name()))
    }

    fn journal(&mut self) -> Box<dyn Journal> {
        let new = || Session::new(&self.session.database, LONGEST_STATEMENT);
        Box::new(journal::Appender {
            session: self.journal_session.take().unwrap_or_else(new),
            term: self.term,
        })
    }

    fn add_base(&mut self, position: Position) -> Result<(), StoreError> {
        let save = [self.head.term, self.head.save];
        self.with_session(|session| journal::add_base(session, position.place(), save))
    }

    fn history(&mut self) -> Result<Vec<Period>, StoreError> {
        self.with_session(journal::history)
    }

    fn trim(&mut self, before: Place) -> Result<(), StoreError> {
        let term = self.term;
        self.with_session(|session| journal::trim(session, before, term))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(lessor) = &mut self.lessor {
            // If this fails, the lease lapses.
            let _ = lessor.ask(Request::Release(self.term));
        }
    }
}

/// For a statement that writes so many bytes.
fn time_limit(bytes: usize) -> Duration {
    PATIENCE + Duration::from_secs((bytes as f64 / SLOWEST_BYTES_PER_SECOND) as u64)
}

/// The head with its format, and the pages.
async fn rows(client: &Client) -> Result<(Option<(i64, Head)>, Pages), Trouble> {
    let rows = client.query_typed_raw(LOAD, Vec::<(i64, Type)>::new());
    let mut rows = std::pin::pin!(within(PATIENCE, rows).await?);
    let (mut head, mut pages) = (None, Pages::new());
    while let Some(row) = within(PATIENCE, rows.try_next()).await? {
        let bytes: &[u8] = row.try_get(1)?;
        if let Some(key) = row.try_get::<_, Option<i64>>(0)? {
            pages.insert(key.cast_unsigned(), Bytes::copy_from_slice(bytes));
            continue;
        }
        let found = Head {
            term: row.try_get(3)?,
            save: row.try_get(4)?,
            directory: Directory::decode(bytes),
        };
        head = Some((row.try_get(2)?, found));
    }
    Ok((head, pages))
}

/// Whether the term is still the lease's, and whether the checkpoint was written.
async fn put(
    client: &Client,
    (before, after): (&Head, &Head),
    checkpoint: &Checkpoint,
) -> Result<(bool, bool), Trouble> {
    let changed = checkpoint.pages.iter();
    let mut changed: BTreeMap<_, _> = changed.map(|(key, page)| (*key, &page[..])).collect();
    changed.retain(|_, page| !page.is_empty());
    let keys: Vec<_> = changed.keys().map(|key| key.cast_signed()).collect();
    let pages: Vec<_> = changed.into_values().collect();
    let kept: Vec<_> = after.directory.keys().map(u64::cast_signed).collect();
    let (format, directory) = (i64::from(STORE_FORMAT), after.directory.encode());
    let values: [(&(dyn ToSql + Sync), Type); 10] = [
        (&after.term, Type::INT8),
        (&after.save, Type::INT8),
        (&format, Type::INT8),
        (&directory, Type::BYTEA),
        (&checkpoint.whole, Type::BOOL),
        (&before.term, Type::INT8),
        (&before.save, Type::INT8),
        (&kept, Type::INT8_ARRAY),
        (&keys, Type::INT8_ARRAY),
        (&pages, Type::BYTEA_ARRAY),
    ];
    let limit = time_limit(pages.iter().map(|page| page.len()).sum());
    let row = within(limit, client.query_typed_one(SAVE, &values)).await?;
    Ok((row.try_get(0)?, row.try_get(1)?))
}
