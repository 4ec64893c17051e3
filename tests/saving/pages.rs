//! The store by itself, with pages that mean nothing.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use quadmesh::config::{self, Config};
use quadmesh::store::{
    self, Embedded, EmbeddedReader, FILE_NAME, Fault, Location, Reader, Store, tables,
};
use quadmesh::world::{Checkpoint, Pages};
use redb::backends::FileBackend;
use redb::{BackendError, Database, StorageBackend, TableDefinition, WriteTransaction};
use tempfile::{TempDir, tempdir};

use crate::harness::Mesh;
use crate::store_file;

pub const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");
const PAGES: TableDefinition<u64, &[u8]> = TableDefinition::new("pages");

/// Changes a store in a way that redb finds nothing wrong with.
pub fn tamper(file: &Path, change: impl FnOnce(&WriteTransaction)) {
    let database = Database::open(file).unwrap();
    let transaction = database.begin_write().unwrap();
    change(&transaction);
    transaction.commit().unwrap();
}

fn replace_page(mesh: &Mesh, key: u64, page: Option<&[u8]>) {
    let Some(database) = &mesh.database else {
        return tamper(&store_file(mesh), |change| {
            let mut pages = change.open_table(PAGES).unwrap();
            match page {
                Some(page) => pages.insert(key, page).unwrap(),
                None => pages.remove(key).unwrap(),
            };
        });
    };
    database.sql(&format!("DELETE FROM quadmesh_pages WHERE key = {key}"));
    if let Some(page) = page {
        let hex: String = page.iter().map(|byte| format!("{byte:02x}")).collect();
        database.sql(&format!(
            "INSERT INTO quadmesh_pages VALUES ({key}, '\\x{hex}')"
        ));
    }
}

fn checkpoint(seed: u64, whole: bool, keys: impl IntoIterator<Item = u64>) -> Checkpoint {
    let mut random = fastrand::Rng::with_seed(seed);
    let page = |key| {
        let mut page = vec![0; random.usize(1..12_000)];
        random.fill(&mut page);
        (key, page.into())
    };
    let pages = keys.into_iter().map(page).collect();
    Checkpoint { whole, pages }
}

fn settings(mesh: &Mesh) -> config::Store {
    Config::load(Some(&mesh.config_path())).unwrap().store
}

/// A store after two checkpoints, and what it holds. It is still open.
fn saved_twice() -> (TempDir, Embedded, Pages) {
    let (folder, mut pages) = (tempdir().unwrap(), Pages::new());
    let mut store = Embedded::open(folder.path()).unwrap();
    for checkpoint in [checkpoint(1, true, 0..6), checkpoint(2, false, 3..8)] {
        store.save(&checkpoint).unwrap();
        checkpoint.apply_to(&mut pages);
    }
    (folder, store, pages)
}

#[test]
pub fn a_store_holds_what_its_checkpoints_add_up_to() {
    let (mesh, mut expected) = (Mesh::new(""), Pages::new());
    let mut random = fastrand::Rng::with_seed(7);
    for opening in 0..6 {
        let mut store = store::open(&settings(&mesh)).unwrap();
        assert_eq!(store.load().unwrap(), expected);
        for round in opening * 5..opening * 5 + 5 {
            let keys = [u64::MAX, random.u64(..8), random.u64(8..16)];
            let mut next = checkpoint(round, round % 7 == 0, keys);
            next.pages.push((random.u64(..16), Default::default()));
            store.save(&next).unwrap();
            next.apply_to(&mut expected);
            assert_eq!(store.load().unwrap(), expected);
        }
    }
}

#[test]
pub fn a_page_that_is_stale_missing_or_extra_is_found_out() {
    let stale = checkpoint(1, true, 0..6).pages.swap_remove(4).1;
    for (key, page) in [(4, Some(stale.clone())), (4, None), (40, Some(stale))] {
        let mesh = Mesh::new("");
        let mut store = store::open(&settings(&mesh)).unwrap();
        store.save(&checkpoint(1, true, 0..6)).unwrap();
        store.save(&checkpoint(2, false, 3..8)).unwrap();
        drop(store);
        replace_page(&mesh, key, page.as_deref());
        let said = Location::of(&settings(&mesh))
            .unwrap()
            .reader()
            .load()
            .unwrap_err()
            .to_string();
        assert!(
            said.contains("damaged") && said.contains(&format!("page {key} ")),
            "{said}"
        );
    }
}

#[test]
fn a_file_with_any_byte_altered_is_refused_or_still_right() {
    let (folder, store, pages) = saved_twice();
    let path = folder.path().join(FILE_NAME);
    let crashed = fs::read(&path).unwrap();
    drop(store);
    for good in [fs::read(&path).unwrap(), crashed] {
        fs::write(&path, &good).unwrap();
        let (file, mut refused) = (File::options().write(true).open(&path).unwrap(), 0);
        // All of the header, the start of each block that is in use, and some of the rest.
        let is_tried =
            |at: &usize| *at < 320 || good[*at] != 0 && (at % 4096 < 12 || at.is_multiple_of(997));
        for at in (0..good.len()).filter(is_tried) {
            file.write_all_at(&[!good[at]], at as u64).unwrap();
            match EmbeddedReader::new(folder.path())
                .load()
                .map_err(|error| error.fault)
            {
                Ok(read) => assert!(read == pages, "byte {at} gave another world"),
                Err(Fault::Damaged(why)) if !why.contains("cannot make sense") => refused += 1,
                Err(other) => panic!("byte {at}: {other}"),
            }
            file.write_all_at(&good[at..=at], at as u64).unwrap();
        }
        assert!(refused > 100 && fs::read(&path).unwrap() == good);
    }
}

/// A disk that takes so many more changes, then half of one, and then none.
#[derive(Debug)]
struct Failing(FileBackend, Arc<AtomicI64>);

impl Failing {
    fn spend(&self) -> Result<(), BackendError> {
        let works = self.1.fetch_sub(1, Ordering::Relaxed) > 0;
        works
            .then_some(())
            .ok_or(io::Error::from(ErrorKind::StorageFull).into())
    }
}

impl StorageBackend for Failing {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.spend().and_then(|()| self.0.set_len(len))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.spend()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.1.load(Ordering::Relaxed) == 0 {
            self.0.write(offset, &data[..data.len() / 2])?;
        }
        self.spend().and_then(|()| self.0.write(offset, data))
    }
}

#[test]
fn whichever_write_of_a_checkpoint_fails_the_store_opens_whole_and_can_go_on() {
    for whole in [false, true] {
        let (next, mut kept) = (checkpoint(3, whole, 5..12), 0);
        for writes in 0.. {
            let (folder, store, before) = saved_twice();
            drop(store);
            let (mut after, left) = (before.clone(), Arc::new(AtomicI64::new(i64::MAX)));
            next.apply_to(&mut after);
            let file = File::options()
                .read(true)
                .write(true)
                .open(folder.path().join(FILE_NAME));
            let disk = Failing(FileBackend::new(file.unwrap()), left.clone());
            let database = Database::builder().create_with_backend(disk).unwrap();
            left.store(writes, Ordering::Relaxed);
            let saved = tables::write(&database, &next).is_ok();
            drop(database);

            let mut store = Embedded::open(folder.path()).unwrap();
            let found = store.load().unwrap();
            assert!(
                found == after || !saved && found == before,
                "write {writes}"
            );
            kept += usize::from(found == before);
            store.save(&checkpoint(4, true, 0..2)).unwrap();
            assert_eq!(store.load().unwrap().len(), 2);
            if saved {
                break;
            }
        }
        assert!(kept > 5);
    }
}
