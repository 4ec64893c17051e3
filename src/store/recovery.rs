//! The world as of its last durable record: the checkpoint, with the journal replayed onto it.

use std::ops::ControlFlow;

use super::{Fault, Postgres, Reader, StoreError};
use crate::world::{Image, JournalRecord, Pages, Position};

const ADVICE: &str = "`quadmesh restore --at` with a time before the damage saves most of the \
                      world, and `quadmesh backup --checkpoint-only` its last checkpoint";
const ONLY_HISTORY: &str = "it holds no world, but the history of one; get that back with \
    `quadmesh restore --at \"0s ago\"` and this store's folder or URL. For a new world, first \
    remove the folder `journal`, or drop every quadmesh_ table";

/// No pages if the store holds no world.
pub fn recover(store: &mut dyn Reader) -> Result<Pages, StoreError> {
    let pages = store.load()?;
    match image_of(&pages).map_err(|fault| fault.of(store.name()))? {
        Some(image) => finish(store, image),
        None => Ok(pages),
    }
}

/// Fails if a new world in this store would come to delete the only copy of an older one.
pub fn check_unused(store: &mut dyn Reader) -> Result<(), StoreError> {
    match store.bases()?.is_empty() {
        true => Ok(()),
        false => Err(Fault::damaged(ONLY_HISTORY).of(store.name())),
    }
}

/// `None` if the checkpoint has no journal after it.
fn image_of(pages: &Pages) -> Result<Option<Image>, Fault> {
    let position = Position::of(pages)?.filter(|it| !it.is_last);
    Ok(position.map(|it| Image::new(pages, it)).transpose()?)
}

fn finish(store: &mut dyn Reader, mut image: Image) -> Result<Pages, StoreError> {
    let pages = replay(store, &mut image, |_| true).and_then(|()| {
        image
            .into_pages()
            .map_err(|cause| Fault::from(cause).of(store.name()))
    });
    pages.map_err(|mut error| {
        if let Fault::Damaged(why) = &mut error.fault {
            *why = format!("{why}; {ADVICE}");
        }
        error
    })
}

/// Applies the records that the image lacks, for as long as `wanted` holds of them.
pub(super) fn replay(
    store: &mut dyn Reader,
    image: &mut Image,
    wanted: impl Fn(&JournalRecord) -> bool,
) -> Result<(), StoreError> {
    let mut outcome = Ok(());
    store.records(image.next_place(), &mut |record| {
        match wanted(&record).then(|| image.apply(&record)) {
            Some(Ok(())) => return ControlFlow::Continue(()),
            Some(Err(cause)) => outcome = Err(Fault::from(cause)),
            None => {}
        }
        ControlFlow::Break(())
    })?;
    outcome.map_err(|fault| fault.of(store.name()))
}

/// A standby's copy of the world in a database.
pub struct Follower {
    store: Postgres,
    /// `None` unless the checkpoint has a journal after it.
    image: Option<Image>,
    /// Whether it has shown that this build can read the store.
    has_loaded: bool,
}

impl Follower {
    pub fn new(store: Postgres) -> Self {
        Self {
            store,
            image: None,
            has_loaded: false,
        }
    }

    /// Takes in all that is durable by now.
    pub fn catch_up(&mut self) -> Result<(), StoreError> {
        let store = &mut self.store;
        let mut image = follow(store, self.image.take())?;
        if image.is_none() && (!self.has_loaded || checkpoint(store)?.is_some()) {
            image = image_of(&store.load()?).map_err(|fault| fault.of(store.name()))?;
            if let Some(image) = &mut image {
                replay(store, image, |_| true)?;
            }
        }
        if let Some(image) = &image {
            image
                .check_begun()
                .map_err(|cause| Fault::from(cause).of(store.name()))?;
        }
        (self.image, self.has_loaded) = (image, true);
        Ok(())
    }

    /// Tells the active daemon whether this one could take over.
    pub fn announce(&mut self, is_ready: bool) -> Result<(), StoreError> {
        self.store.announce_standby(is_ready)
    }

    /// For the holder of the lease in `term`: the world, and the store to save it in.
    pub fn take_over(mut self, term: u64) -> Result<(Pages, Postgres), StoreError> {
        let pages = self.store.enter_term(term, |store| {
            // A connection that was idle may have been closed, or its credentials replaced.
            match (store.announce_standby(false)).and_then(|()| follow(store, self.image)) {
                Ok(Some(image)) => finish(store, image),
                Ok(None) | Err(_) => recover(store),
            }
        });
        Ok((pages?, self.store))
    }
}

fn checkpoint(store: &mut Postgres) -> Result<Option<Position>, StoreError> {
    Ok(store.position()?.filter(|it| !it.is_last))
}

/// The image, brought up to date. It is given up if another chain has begun, or if it was left
/// behind for longer than records are kept.
fn follow(store: &mut Postgres, image: Option<Image>) -> Result<Option<Image>, StoreError> {
    let Some((checkpoint, mut image)) = checkpoint(store)?.zip(image) else {
        return Ok(None);
    };
    let is_current = checkpoint.chain == image.position().chain
        && replay(store, &mut image, |_| true).is_ok()
        && checkpoint.number <= image.position().number;
    Ok(is_current.then_some(image))
}
