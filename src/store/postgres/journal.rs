//! The journal in PostgreSQL: a table of records, and one of the bases' pages.
//!
//! An append is fenced as a save is. So a daemon that has been replaced can make nothing durable,
//! and therefore show nothing, whatever its clock does.

use std::ops::ControlFlow;

use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::session::{Session, Trouble, lacks_tables, within};
use super::{PATIENCE, time_limit};
use crate::store::directory::Directory;
use crate::store::{Fault, Journal, Period, Place, StoreError, TakeRecord};
use crate::wire;
use crate::world::{JournalRecord, POSITION, Pages};

/// A base's directory is its page -1.
pub const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('quadmesh'));
    CREATE TABLE IF NOT EXISTS quadmesh_journal (
        chain bigint, number bigint,
        unix_millis bigint NOT NULL, checksum bigint NOT NULL, effects bytea NOT NULL,
        PRIMARY KEY (chain, number));
    ALTER TABLE quadmesh_journal ALTER effects SET STORAGE EXTERNAL;
    CREATE TABLE IF NOT EXISTS quadmesh_bases (
        chain bigint, number bigint, key bigint, page bytea NOT NULL,
        PRIMARY KEY (chain, number, key));
    ALTER TABLE quadmesh_bases ALTER page SET STORAGE EXTERNAL";

/// `builds_on` fails on a database that has gone back, as when a replica has taken over.
const APPEND: &str = "
    WITH fence AS (
        SELECT pg_try_advisory_lock_shared(term) FROM quadmesh_lease WHERE term = $1 FOR KEY SHARE),
    builds_on AS (
        SELECT FROM fence WHERE $3[1] = 0
            OR EXISTS (SELECT FROM quadmesh_journal WHERE chain = $2 AND number = $3[1] - 1)
            AND EXISTS (
                SELECT FROM quadmesh_pages WHERE key = $7 AND substr(page, 1, length($8)) = $8)),
    put AS (
        INSERT INTO quadmesh_journal
        SELECT $2, * FROM unnest($3, $4, $5, $6) WHERE EXISTS (SELECT FROM builds_on)
        ON CONFLICT DO NOTHING)
    SELECT EXISTS (SELECT FROM fence), EXISTS (SELECT FROM builds_on)";

/// A few at a time, so that a reader which has enough does not wait for the rest.
const RECORDS: &str = "
    SELECT number, unix_millis, checksum, effects FROM quadmesh_journal
    WHERE chain = $1 AND number >= $2 ORDER BY number LIMIT $3";
const RECORDS_AT_ONCE: i64 = 64;

const LAST_CHAIN: &str = "SELECT chain FROM quadmesh_journal ORDER BY chain DESC LIMIT 1";

const BASES: &str = "SELECT chain, number FROM quadmesh_bases WHERE key = -1 ORDER BY 1, 2";

const BASE: &str = "SELECT key, page FROM quadmesh_bases WHERE chain = $1 AND number = $2";

/// `$3` and `$4` name the save, so that no successor's pages are taken for it.
const ADD_BASE: &str = "
    WITH own AS (SELECT directory FROM quadmesh_world WHERE term = $3 AND save = $4)
    INSERT INTO quadmesh_bases
    SELECT $1, $2, -1, directory FROM own
    UNION ALL SELECT $1, $2, key, page FROM quadmesh_pages WHERE EXISTS (SELECT FROM own)
    ON CONFLICT DO NOTHING";

const HISTORY: &str = "
    WITH base AS (
        SELECT chain, number, sum(length(page)) AS bytes,
            lead(chain, 1, 9223372036854775807) OVER later AS end_chain,
            lead(number, 1, 0::bigint) OVER later AS end_number
        FROM quadmesh_bases GROUP BY chain, number WINDOW later AS (ORDER BY chain, number))
    SELECT base.chain, base.number, coalesce(min(it.unix_millis), 0),
        (base.bytes + coalesce(sum(length(it.effects)), 0))::bigint
    FROM base LEFT JOIN LATERAL (
        SELECT unix_millis, effects FROM quadmesh_journal
        WHERE (chain, number) >= (base.chain, base.number)
            AND (chain, number) < (base.end_chain, base.end_number)) AS it ON true
    GROUP BY base.chain, base.number, base.bytes ORDER BY 1, 2";

const TRIM: &str = "
    WITH fence AS (SELECT FROM quadmesh_lease WHERE term = $3),
    bases AS (
        DELETE FROM quadmesh_bases WHERE (chain, number) < ($1, $2) AND EXISTS (SELECT FROM fence))
    DELETE FROM quadmesh_journal WHERE (chain, number) < ($1, $2) AND EXISTS (SELECT FROM fence)";

pub struct Appender {
    pub session: Session,
    pub term: u64,
}

impl Journal for Appender {
    fn append(&mut self, chain: u64, records: &[JournalRecord]) -> Result<(), StoreError> {
        let term = self.term;
        let outcome =
            self.session.run(
                async |client| match put(client, term, chain, records).await {
                    Err(trouble) if lacks_tables(&trouble) => {
                        within(PATIENCE, client.batch_execute(CREATE)).await?;
                        put(client, term, chain, records).await
                    }
                    outcome => outcome,
                },
            );
        let fault = match outcome {
            Ok((true, true)) => return Ok(()),
            Ok((true, false)) => Fault::Replaced,
            Ok((false, _)) => Fault::Fenced,
            Err(fault) => fault,
        };
        Err(fault.of(&self.session.database.name))
    }
}

fn checksum(chain: u64, record: &JournalRecord) -> i64 {
    let mut sum = crc32fast::Hasher::new();
    sum.update(
        [chain, record.number, record.unix_millis]
            .map(u64::to_le_bytes)
            .as_flattened(),
    );
    sum.update(&record.effects);
    sum.finalize().into()
}

/// Whether the term is still the lease's, and whether the records were written.
async fn put(
    client: &Client,
    term: u64,
    chain: u64,
    records: &[JournalRecord],
) -> Result<(bool, bool), Trouble> {
    let column = |of: &dyn Fn(&JournalRecord) -> i64| Vec::from_iter(records.iter().map(of));
    let effects = Vec::from_iter(records.iter().map(|record| &record.effects[..]));
    let values: [(&(dyn ToSql + Sync), Type); 8] = [
        (&term.cast_signed(), Type::INT8),
        (&chain.cast_signed(), Type::INT8),
        (&column(&|it| it.number.cast_signed()), Type::INT8_ARRAY),
        (
            &column(&|it| it.unix_millis.cast_signed()),
            Type::INT8_ARRAY,
        ),
        (&column(&|it| checksum(chain, it)), Type::INT8_ARRAY),
        (&effects, Type::BYTEA_ARRAY),
        (&POSITION.cast_signed(), Type::INT8),
        (&wire::encode(&chain), Type::BYTEA),
    ];
    let limit = time_limit(effects.iter().map(|it| it.len()).sum());
    let row = within(limit, client.query_typed_one(APPEND, &values)).await?;
    Ok((row.try_get(0)?, row.try_get(1)?))
}

/// Runs a statement whose values are all numbers. A table that is missing counts as empty.
pub(super) fn query(
    session: &mut Session,
    statement: &str,
    values: &[u64],
    patience: std::time::Duration,
) -> Result<Vec<Row>, Fault> {
    session.run(async |client| {
        let values = values.iter().map(|it| (it.cast_signed(), Type::INT8));
        let read = async {
            let rows = client.query_typed_raw(statement, values);
            let (mut rows, mut all) = (std::pin::pin!(within(patience, rows).await?), Vec::new());
            while let Some(row) = within(patience, rows.try_next()).await? {
                all.push(row);
            }
            Ok(all)
        };
        match read.await {
            Err(trouble) if lacks_tables(&trouble) => Ok(Vec::new()),
            rows => rows,
        }
    })
}

fn number(row: &Row, column: usize) -> Result<u64, Fault> {
    let number = row.try_get::<_, i64>(column);
    number.map(i64::cast_unsigned).map_err(Fault::damaged)
}

pub(super) fn bytes(row: &Row, column: usize) -> Result<Bytes, Fault> {
    let bytes = row.try_get(column).map_err(Fault::damaged);
    bytes.map(Bytes::copy_from_slice)
}

pub fn records(
    session: &mut Session,
    (chain, mut from): Place,
    take: TakeRecord<'_>,
) -> Result<(), Fault> {
    loop {
        let rows = query(
            session,
            RECORDS,
            &[chain, from, RECORDS_AT_ONCE as u64],
            PATIENCE,
        )?;
        for row in &rows {
            let record = JournalRecord {
                number: number(row, 0)?,
                unix_millis: number(row, 1)?,
                effects: bytes(row, 3)?,
            };
            if number(row, 2)?.cast_signed() != checksum(chain, &record) {
                let why = format!(
                    "record {} of chain {chain} in quadmesh_journal is not as it was written",
                    record.number
                );
                return Err(Fault::Damaged(why));
            }
            from = record.number.saturating_add(1);
            if take(record) == ControlFlow::Break(()) {
                return Ok(());
            }
        }
        if rows.len() < RECORDS_AT_ONCE as usize {
            return Ok(());
        }
    }
}

pub fn last_chain(session: &mut Session) -> Result<Option<u64>, Fault> {
    let rows = query(session, LAST_CHAIN, &[], PATIENCE)?;
    rows.first().map(|row| number(row, 0)).transpose()
}

pub fn bases(session: &mut Session) -> Result<Vec<Place>, Fault> {
    let place = |row: &Row| Ok((number(row, 0)?, number(row, 1)?));
    query(session, BASES, &[], PATIENCE)?
        .iter()
        .map(place)
        .collect()
}

pub fn base(session: &mut Session, (chain, first): Place) -> Result<Option<Pages>, Fault> {
    let page = |row: &Row| Ok((number(row, 0)?, bytes(row, 1)?));
    let rows = query(session, BASE, &[chain, first], PATIENCE)?;
    let mut pages = rows.iter().map(page).collect::<Result<Pages, Fault>>()?;
    let Some(directory) = pages.remove(&u64::MAX) else {
        return Ok(None);
    };
    Directory::decode(&directory)
        .check(&pages)
        .map(|()| Some(pages))
}

/// `save` is the term and the number of the save that the database is to hold.
pub fn add_base(session: &mut Session, place: Place, save: [i64; 2]) -> Result<(), Fault> {
    let values = [
        place.0,
        place.1,
        save[0].cast_unsigned(),
        save[1].cast_unsigned(),
    ];
    query(session, ADD_BASE, &values, super::LONGEST_STATEMENT).map(drop)
}

pub fn history(session: &mut Session) -> Result<Vec<Period>, Fault> {
    let period = |row: &Row| {
        Ok(Period {
            place: (number(row, 0)?, number(row, 1)?),
            unix_millis: number(row, 2)?,
            bytes: number(row, 3)?,
        })
    };
    let rows = query(session, HISTORY, &[], super::LONGEST_STATEMENT)?;
    rows.iter().map(period).collect()
}

pub fn trim(session: &mut Session, before: Place, term: u64) -> Result<(), Fault> {
    query(
        session,
        TRIM,
        &[before.0, before.1, term],
        super::LONGEST_STATEMENT,
    )
    .map(drop)
}
