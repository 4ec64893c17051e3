//! A stored table by name, spread over pages so that a change rewrites little of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Pages;
use crate::model::{Value, member_key};
use crate::wire::{self, Malformed};

const PAGES: u64 = 4096;

/// What [`PagedMap::take_changes`] gives.
pub type Changes = BTreeMap<Arc<str>, Vec<u8>>;

type Page<V> = BTreeMap<Arc<str>, V>;

#[derive(Debug)]
pub struct PagedMap<V> {
    pages: BTreeMap<u64, Page<V>>,
    unsaved: BTreeSet<u64>,
    /// The names whose entries the journal lacks, once it has asked for the first time.
    unlogged: Option<BTreeSet<Arc<str>>>,
    len: usize,
    /// The page that was swept last.
    swept: u64,
}

impl<V> Default for PagedMap<V> {
    fn default() -> Self {
        Self {
            pages: BTreeMap::new(),
            unsaved: BTreeSet::new(),
            unlogged: None,
            len: 0,
            swept: 0,
        }
    }
}

fn page_of(name: &str) -> u64 {
    match member_key(name) {
        Value::Uint(hash) => hash % PAGES,
        _ => 0,
    }
}

impl<V: Serialize + DeserializeOwned> PagedMap<V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        self.pages.get(&page_of(name))?.get(name)
    }

    /// Millions of real entries would take a test a gigabyte.
    #[cfg(test)]
    pub fn pretend_to_hold(&mut self, len: usize) {
        self.len = len;
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut V> {
        let page = page_of(name);
        let value = self.pages.get_mut(&page)?.get_mut(name)?;
        self.unsaved.insert(page);
        self.unlogged.as_mut().map(|it| it.insert(name.into()));
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &V)> {
        self.pages.values().flatten()
    }

    pub fn insert(&mut self, name: Arc<str>, value: V) {
        let page = page_of(&name);
        self.unsaved.insert(page);
        self.unlogged.as_mut().map(|it| it.insert(name.clone()));
        let before = self.pages.entry(page).or_default().insert(name, value);
        self.len += usize::from(before.is_none());
    }

    pub fn remove(&mut self, name: &str) -> Option<V> {
        let page = page_of(name);
        let removed = self.pages.get_mut(&page)?.remove(name)?;
        self.unsaved.insert(page);
        self.unlogged.as_mut().map(|it| it.insert(name.into()));
        self.len -= 1;
        Some(removed)
    }

    /// Drops what has lapsed from the one page whose turn it is.
    pub fn sweep(&mut self, has_lapsed: impl Fn(&V) -> bool) {
        self.swept = (self.swept + 1) % PAGES;
        let Some(page) = self.pages.get_mut(&self.swept) else {
            return;
        };
        for (name, _) in page.extract_if(.., |_, value| has_lapsed(value)) {
            self.len -= 1;
            self.unsaved.insert(self.swept);
            self.unlogged.as_mut().map(|it| it.insert(name));
        }
    }

    /// The entries that changed since the last call, each encoded. One that is gone has no bytes.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (Arc<str>, Vec<u8>)> {
        let names = self.unlogged.replace(BTreeSet::new()).unwrap_or_default();
        names.into_iter().map(|name| {
            let value = self.get(&name).map(wire::encode);
            (name, value.unwrap_or_default())
        })
    }

    /// Makes such changes to the stored pages with keys from `first` up.
    pub fn patch(pages: &mut Pages, first: u64, changes: Changes) -> Result<(), Malformed> {
        let mut by_page = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            let key = first + page_of(&change.0);
            by_page.entry(key).or_default().push(change);
        }
        for (key, changes) in by_page {
            let stored = pages.remove(&key).map(|page| wire::decode(&page));
            let mut page: Page<V> = stored.transpose()?.unwrap_or_default();
            for (name, value) in changes {
                match value.is_empty() {
                    true => page.remove(&name),
                    false => page.insert(name, wire::decode(&value)?),
                };
            }
            if !page.is_empty() {
                pages.insert(key, wire::encode(&page).into());
            }
        }
        Ok(())
    }

    /// Appends the pages that changed, or all of them, with keys from `first` up.
    pub fn save(&mut self, first: u64, whole: bool, out: &mut Vec<(u64, Bytes)>) {
        if whole {
            self.unsaved.extend(self.pages.keys());
        }
        for number in std::mem::take(&mut self.unsaved) {
            let page = self.pages.get(&number).filter(|page| !page.is_empty());
            let bytes = page.map(wire::encode).unwrap_or_default();
            out.push((first + number, bytes.into()));
        }
    }

    /// Reads what [`Self::save`] wrote, which must come to `len` entries.
    pub fn load(pages: &Pages, first: u64, len: u64) -> Result<Self, Malformed> {
        let mut map = Self::default();
        for (_, page) in pages.range(first..first + PAGES) {
            for (name, value) in wire::decode::<Page<V>>(page)? {
                map.insert(name, value);
            }
        }
        (map.len as u64 == len).then_some(map).ok_or(Malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::Checkpoint;

    #[test]
    fn the_pages_or_the_entries_that_changed_bring_a_store_up_to_date() {
        let mut rng = fastrand::Rng::with_seed(4);
        let (mut map, mut expected) = (PagedMap::<u64>::default(), BTreeMap::new());
        let (mut stored, mut patched) = (Pages::new(), Pages::new());
        assert_eq!(map.take_changes().count(), 0);
        for round in 0..40 {
            for _ in 0..50 {
                let name: Arc<str> = format!("name {}", rng.u32(..300)).into();
                if rng.bool() {
                    map.insert(name.clone(), round);
                    expected.insert(name, round);
                } else {
                    assert_eq!(map.remove(&name), expected.remove(&name));
                }
            }
            (0..PAGES).for_each(|_| map.sweep(|made| made + 5 < round));
            expected.retain(|_, made| *made + 5 >= round);

            let mut checkpoint = Checkpoint::default();
            map.save(7, false, &mut checkpoint.pages);
            checkpoint.apply_to(&mut stored);
            PagedMap::<u64>::patch(&mut patched, 7, map.take_changes().collect()).unwrap();
            assert_eq!(patched, stored);
            let len = expected.len() as u64;
            let loaded = PagedMap::<u64>::load(&stored, 7, len).unwrap();
            let entries = loaded.iter().map(|(name, made)| (name.clone(), *made));
            assert_eq!(entries.collect::<BTreeMap<_, _>>(), expected);
            assert!(PagedMap::<u64>::load(&stored, 7, len + 1).is_err());
        }
    }
}
