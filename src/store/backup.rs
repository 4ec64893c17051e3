//! A backup: one checkpoint as a plain file, which any kind of store can take in.
//!
//! [`MAGIC`], the format, the number of pages, each page with its key and length, and a CRC-32 of
//! all that. If the number has the bit [`HAS_ARCHIVE`], the archive's pages follow, then a page
//! with no bytes, and a CRC-32 of all before it. Numbers are little-endian, and but for the format
//! and the checksums have 64 bits. The archive is never in memory as a whole.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::Path;

use bytes::Bytes;
use tempfile::NamedTempFile;

use super::{Fault, StoreError, check_format, folder_of, sync_name};
use crate::world::{Pages, STORE_FORMAT, identify};

const MAGIC: &[u8; 16] = b"quadmesh backup\n";
const HAS_ARCHIVE: u64 = 1 << 63;

type Page = (u64, Bytes);

/// The bytes of a file with no archive of its own, in pieces that share the pages' memory.
pub fn encode(pages: Pages) -> impl Iterator<Item = Bytes> + Send {
    encode_with::<()>(pages, std::iter::empty()).flatten()
}

/// The same with an archive. Stop at the first error.
pub fn encode_with<E>(
    pages: Pages,
    archive: impl Iterator<Item = Result<Page, E>>,
) -> impl Iterator<Item = Result<Bytes, E>> {
    let mut archive = archive.peekable();
    let has_archive = archive.peek().is_some();
    let count = pages.len() as u64 | if has_archive { HAS_ARCHIVE } else { 0 };
    let head = [
        &MAGIC[..],
        &STORE_FORMAT.to_le_bytes(),
        &count.to_le_bytes(),
    ]
    .concat();
    // `None` stands for a checksum.
    let labelled = |page: Result<Page, E>| match page {
        Ok((key, page)) => {
            let label = [key, page.len() as u64].map(u64::to_le_bytes);
            vec![Ok(Some(label.concat().into())), Ok(Some(page))]
        }
        Err(error) => vec![Err(error)],
    };
    let first = pages
        .into_iter()
        .map(Ok)
        .flat_map(labelled)
        .chain([Ok(None)]);
    let second = archive.chain([Ok(Page::default())]).flat_map(labelled);
    let second = has_archive.then(|| second.chain([Ok(None)]));
    let pieces = [Ok(Some(head.into()))].into_iter().chain(first);
    let mut checksum = crc32fast::Hasher::new();
    (pieces.chain(second.into_iter().flatten())).map(move |piece| {
        let sum = || checksum.clone().finalize().to_le_bytes().to_vec().into();
        let piece: Bytes = piece?.unwrap_or_else(sum);
        checksum.update(&piece);
        Ok(piece)
    })
}

/// Gives the pages of a backup's archive. They are known to be sound only once it has ended.
pub struct Decoder<R> {
    input: R,
    checksum: crc32fast::Hasher,
    has_more: bool,
}

impl<R: Read> Decoder<R> {
    /// Reads and checks all that comes before the archive.
    pub fn open(input: R) -> Result<(Pages, Self), Fault> {
        let mut decoder = Self {
            input,
            checksum: Default::default(),
            has_more: false,
        };
        match decoder.array() {
            Ok(magic) if magic == *MAGIC => {}
            Err(unread @ Fault::Read(_)) => return Err(unread),
            _ => return Err(not_a_backup()),
        }
        check_format(u32::from_le_bytes(decoder.array()?))?;
        let count = u64::from_le_bytes(decoder.array()?);
        let pages = (0..count & !HAS_ARCHIVE).map(|_| decoder.page());
        let pages = pages.collect::<Result<_, _>>()?;
        decoder.has_more = count & HAS_ARCHIVE != 0;
        decoder.check().map(|()| (pages, decoder))
    }

    /// Memory is taken as the bytes come, since a damaged length can be anything.
    fn bytes(&mut self, len: u64) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::with_capacity(len.min(1 << 20) as usize);
        let read = self.input.by_ref().take(len).read_to_end(&mut bytes);
        if (read.map_err(Fault::Read)? as u64) < len {
            return Err(Fault::damaged("it is cut short"));
        }
        self.checksum.update(&bytes);
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        Ok(self
            .bytes(N as u64)?
            .try_into()
            .expect("it has that length"))
    }

    fn page(&mut self) -> Result<Page, Fault> {
        let [key, len] = [self.array()?, self.array()?].map(u64::from_le_bytes);
        Ok((key, self.bytes(len)?.into()))
    }

    fn check(&mut self) -> Result<(), Fault> {
        let expected = self.checksum.clone().finalize().to_le_bytes();
        match self.array()? == expected && (self.has_more || self.bytes(1).is_err()) {
            true => Ok(()),
            false => Err(Fault::damaged("its checksum does not match")),
        }
    }
}

impl<R: Read> Iterator for Decoder<R> {
    type Item = Result<Page, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        let page = self.has_more.then(|| self.page())?;
        self.has_more = page.as_ref().is_ok_and(|page| !page.1.is_empty());
        match page {
            Ok(_) if !self.has_more => self.check().err().map(Err),
            page => Some(page),
        }
    }
}

/// All of a backup at once. A world opens from these pages as it would from a store.
pub fn decode(file: impl Read) -> Result<Pages, Fault> {
    let (pages, archive) = Decoder::open(file)?;
    pages.into_iter().map(Ok).chain(archive).collect()
}

pub fn open(path: &Path) -> Result<(Pages, Decoder<impl Read + use<>>), StoreError> {
    let file = File::open(path).map_err(Fault::Read);
    let opened = file.and_then(|file| Decoder::open(BufReader::new(file)));
    opened.map_err(|fault| fault.of(name(path)))
}

/// Gives `path` the whole backup or leaves it as it was, and returns its size. Without `force`, it
/// replaces only an earlier backup of the same world.
pub fn write(
    path: &Path,
    (pages, archive): (Pages, impl Iterator<Item = Result<Page, StoreError>>),
    force: bool,
) -> Result<u64, StoreError> {
    let unwritten = |cause| Fault::Write(cause).of(name(path));
    if holds_backup(path).map_err(unwritten)?
        && !force
        && let Some(why) = reason_to_keep(path, &pages)
    {
        let message = format!("{why}; choose another name, or replace it with --force");
        return Err(unwritten(io::Error::new(ErrorKind::AlreadyExists, message)));
    }
    let mut file = NamedTempFile::with_prefix_in(".backup", folder_of(path)).map_err(unwritten)?;
    for piece in encode_with(pages, archive) {
        file.as_file_mut().write_all(&piece?).map_err(unwritten)?;
    }
    let finish = || {
        file.as_file().sync_all()?;
        let file = file.persist(path)?;
        sync_name(path)?;
        Ok(file.metadata()?.len())
    };
    finish().map_err(unwritten)
}

/// Anything else at `path` is an error: a slip of the hand must not replace the store, the secret
/// or a device.
fn holds_backup(path: &Path) -> io::Result<bool> {
    match fs::metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(cause),
        Ok(found) if found.is_file() && MAGIC.starts_with(&head(&mut File::open(path)?)?) => {
            Ok(found.len() > 0)
        }
        Ok(_) => Err(io::Error::new(
            ErrorKind::AlreadyExists,
            "something that is not a backup has that name",
        )),
    }
}

/// Why the backup at `path` may hold something that `new` does not.
fn reason_to_keep(path: &Path, new: &Pages) -> Option<String> {
    let old = match open(path) {
        Ok((old, _)) => old,
        Err(error) => return Some(format!("the file that has this name {}", error.fault)),
    };
    match (identify(&old), identify(new)) {
        (Err(cause), _) | (_, Err(cause)) => Some(cause.to_string()),
        (Ok((old, _)), Ok((new, _))) if old != new => Some(
            "it holds another world: this one is new or was restored, or the store is the wrong one"
                .into(),
        ),
        (Ok((_, old)), Ok((_, new))) if old > new => Some(format!(
            "it holds this world at tick {}, and the store has gone back to tick {}",
            old.0, new.0
        )),
        _ => None,
    }
}

fn head(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn not_a_backup() -> Fault {
    let why = "it was not made by `quadmesh backup`, or its start is damaged";
    Fault::Read(io::Error::new(ErrorKind::InvalidData, why))
}

pub fn name(path: &Path) -> String {
    format!("the backup {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With an archive or without.
    fn sample(archived: u64) -> (Pages, Vec<u8>) {
        let mut pages = Pages::from([(0, "head".into()), (u64::MAX, vec![7; 100].into())]);
        let archive = (1..=archived).map(|key| (key, Bytes::from("a sleeper")));
        let file = encode_with::<()>(pages.clone(), archive.clone().map(Ok));
        pages.extend(archive);
        (pages, file.flatten().flatten().collect())
    }

    #[test]
    fn a_backup_gives_back_its_pages() {
        for (pages, file) in [0, 2].map(sample) {
            assert_eq!(decode(&file[..]).unwrap(), pages);
        }
    }

    #[test]
    fn a_backup_with_any_bit_flipped_or_of_any_other_length_is_refused() {
        for (_, file) in [0, 2].map(sample) {
            for bit in 0..file.len() * 8 {
                let mut flipped = file.clone();
                flipped[bit / 8] ^= 1 << (bit % 8);
                assert!(decode(&flipped[..]).is_err(), "bit {bit}");
                assert!(decode(&file[..bit / 8]).is_err());
            }
            assert!(decode(&[&file[..], &[0]].concat()[..]).is_err());
        }
    }

    #[test]
    fn a_backup_from_a_later_build_is_called_newer_and_not_damaged() {
        let (_, mut file) = sample(0);
        file[MAGIC.len()] += 1;
        assert!(matches!(decode(&file[..]), Err(Fault::Newer(_))));
    }
}
