//! Changes a few records of a script, and leaves the talk that leads up to them whole.

use fastrand::Rng;
use quadmesh::wire::{encode, put_varint};

use crate::Target;
use crate::script::{self, Kind, Record};

/// libFuzzer's: it takes a buffer, how much of that is used and may be, and returns the new size.
pub type ByteMutator = fn(&mut [u8], usize, usize) -> usize;

/// How often a mutation is tried again because its record no longer decodes.
const ATTEMPTS: usize = 12;
/// How long a script that is cut short goes on after its last change.
const AFTERMATH_TURNS: usize = 10;

impl Target {
    pub fn mutate(&self, input: &[u8], seed: u64, mutator: ByteMutator) -> Vec<u8> {
        let (mut script, rng) = (script::read(input), &mut Rng::with_seed(seed));
        script.extend(script.is_empty().then(|| Record::message(0, [])));
        let mut last = 0;
        for _ in 0..rng.u8(1..4) {
            let (at, other) = (choose(&script, rng), choose(&script, rng));
            last = last.max(at);
            match rng.u8(..24) {
                0 if script.len() > 1 => drop(script.remove(at)),
                1 => script.insert(at, script[other].clone()),
                2 => script.swap(at, other),
                3 => script[at].lane = script[other].lane,
                4 => script[at].kind = [Kind::Message, Kind::Datagram, Kind::Close][rng.usize(..3)],
                _ => script[at] = self.change(&script[at], rng, mutator),
            }
        }
        if rng.u8(..4) > 0 {
            let before = script::turns(&script[..last.min(script.len())]).count();
            return script::write(script::first_turns(&script, before + AFTERMATH_TURNS));
        }
        script::write(&script)
    }

    fn change(&self, record: &Record, rng: &mut Rng, mutator: ByteMutator) -> Record {
        let must_decode = rng.u8(..8) > 0 && (self.decodes)(record);
        let mut changed = record.clone();
        for _ in 0..ATTEMPTS {
            changed.bytes.clone_from(&record.bytes);
            change_bytes(&mut changed.bytes, rng, mutator);
            if !must_decode || (self.decodes)(&changed) {
                break;
            }
        }
        changed
    }
}

/// The longest of three, since a long record has more to get wrong.
fn choose(script: &[Record], rng: &mut Rng) -> usize {
    let candidates = (0..rng.u8(1..4)).map(|_| rng.usize(..script.len()));
    let longest = candidates.max_by_key(|at| script[*at].bytes.len());
    longest.unwrap_or(0)
}

fn change_bytes(bytes: &mut Vec<u8>, rng: &mut Rng, mutator: ByteMutator) {
    let (size, at) = (bytes.len(), rng.usize(..bytes.len().max(1)));
    match rng.u8(..7) {
        0 | 1 if size > 0 => put_extreme(bytes, at, rng),
        2 | 3 if size > 0 => bytes[at] = [rng.u8(..8), bytes[at].wrapping_add(1)][rng.usize(..2)],
        4 if size > 0 => lengthen(bytes, at, rng),
        _ => {
            let room = size + 64;
            bytes.resize(room, 0);
            let size = mutator(bytes, size, room);
            bytes.truncate(size);
        }
    }
}

/// Takes a byte for a length, raises it, and repeats some of what follows to match.
fn lengthen(bytes: &mut Vec<u8>, at: usize, rng: &mut Rng) {
    let (more, from) = (rng.u8(1..9), (at + rng.usize(1..3)).min(bytes.len()));
    bytes[at] = bytes[at].wrapping_add(more);
    let repeated = bytes[from..].iter().take(more.into()).copied();
    bytes.splice(from..from, repeated.collect::<Vec<_>>());
}

/// Replaces a variable-length number by one at the edge of a type, which flipped bits seldom do.
fn put_extreme(bytes: &mut Vec<u8>, at: usize, rng: &mut Rng) {
    let bits = [0, 16, 24, 28, 31, 32, 32, 63, 64, 64][rng.usize(..10)];
    let number = 1u64.unbounded_shl(bits).wrapping_sub(rng.u64(..3));
    let (mut new, rest) = (Vec::new(), &bytes[at..]);
    let old = if rng.u8(..3) > 0 {
        new = encode(&number);
        match rest[0] {
            marker @ 251..=254 => 1 + (2 << (marker - 251)),
            _ => 1,
        }
    } else {
        put_varint(&mut new, number);
        1 + rest.iter().take_while(|byte| **byte >= 0x80).count()
    };
    bytes.splice(at..(at + old).min(bytes.len()), new);
}
