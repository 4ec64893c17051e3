use std::collections::BTreeMap;

use super::*;

type Model = BTreeMap<Bytes, Bytes>;

const SMALL: Limits = Limits {
    block_bytes: 60,
    pack_bytes: 400,
    merge_bytes: 300,
    max_waiting_bytes: usize::MAX,
};

struct Bench {
    archive: Archive,
    memory: Arc<MemoryPacks>,
    packs: Arc<dyn Packs>,
    context: Context,
    model: Model,
    rng: fastrand::Rng,
}

impl Bench {
    fn new(seed: u64) -> Self {
        let memory = Arc::new(MemoryPacks::default());
        Self {
            archive: Archive {
                limits: SMALL,
                packs: memory.clone(),
                ..Archive::default()
            },
            packs: memory.clone(),
            memory,
            context: Context {
                term: 1,
                ..Context::default()
            },
            model: Model::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    fn change(&mut self) {
        let key = Bytes::from(self.rng.u16(1..600).to_be_bytes().to_vec());
        let value = Bytes::from(vec![self.rng.u8(..); self.rng.usize(..20)]);
        let value = (self.rng.u8(..3) > 0).then_some(value);
        self.archive.set(&key, value.clone());
        match value {
            Some(value) => self.model.insert(key, value),
            None => self.model.remove(&key),
        };
    }

    fn work(&mut self) {
        while let Some(job) = self.archive.poll_job(self.context) {
            self.archive.finish(job.run(), self.context);
        }
    }

    fn fill(&mut self, changes: usize) {
        for _ in 0..changes {
            self.change();
            self.work();
        }
    }

    /// All that the tick thread can read, and how many parts it cannot.
    fn read(&mut self) -> (Model, usize) {
        let (mut range, mut found, mut damaged) = (KeyRange::all(), Model::new(), 0);
        while !range.is_empty() {
            let (layers, source) = self.archive.reader();
            match layers.scan(&mut range, source) {
                Ok(entries) => found.extend(entries),
                Err(ArchiveError::Pending) => self.work(),
                Err(_) => damaged += 1,
            }
        }
        (found, damaged)
    }

    fn reopen(&mut self, pages: &Pages) {
        self.archive = Archive {
            limits: SMALL,
            packs: self.packs.clone(),
            ..Archive::load(pages).unwrap()
        };
        self.context.term += 1;
    }

    fn sweep(&mut self) {
        for _ in 0..2 {
            self.context.next_save += 1;
            self.archive.forget_saves_before(self.context.next_save);
            self.work();
        }
    }
}

fn read_at_leisure(layers: &Layers, packs: &Arc<dyn Packs>) -> Result<Model, ArchiveError> {
    let (mut range, mut source) = (KeyRange::all(), Blocking::new(packs.clone()));
    let mut found = Model::new();
    while !range.is_empty() {
        found.extend(layers.scan(&mut range, &mut source)?);
    }
    Ok(found)
}

#[test]
fn it_holds_what_a_map_would_through_merges_crashes_and_sweeps() {
    for seed in 0..8 {
        let (mut bench, mut journal, mut under_way) = (Bench::new(seed), Pages::new(), None);
        for _ in 0..1500 {
            bench.change();
            journal.extend(bench.archive.take_changed_pages());
            journal.retain(|_, page| !page.is_empty());
            match bench.rng.u8(..40) {
                0 => {
                    assert_eq!(journal, bench.archive.pages());
                    // The job that a crash cuts off may have written its packs.
                    under_way.take().map(Job::run);
                    bench.reopen(&journal);
                }
                1 if under_way.is_none() => {
                    bench.sweep();
                    assert_eq!(bench.read(), (bench.model.clone(), 0));
                }
                2..12 => match under_way.take() {
                    Some(job) => bench.archive.finish(job.run(), bench.context),
                    None => under_way = bench.archive.poll_job(bench.context),
                },
                _ => {}
            }
        }
        let snapshot = bench.archive.snapshot();
        assert_eq!(read_at_leisure(&snapshot, &bench.packs), Ok(bench.model));
        assert!((1..8).contains(&snapshot.runs.len()));
    }
}

#[test]
fn a_pack_stays_while_a_reader_or_a_kept_save_has_it_and_no_longer() {
    let mut bench = Bench::new(1);
    bench.fill(500);
    let (snapshot, then) = (bench.archive.snapshot(), bench.model.clone());
    bench.fill(2000);
    bench.sweep();
    assert_eq!(read_at_leisure(&snapshot, &bench.packs), Ok(then));
    drop(snapshot);

    let (saved, then) = (bench.archive.pages(), bench.model.clone());
    let save = bench.context.next_save + 2;
    bench.context.next_save = save + 1;
    bench.fill(2000);
    for oldest in [save - 1, save] {
        bench.archive.forget_saves_before(oldest);
        bench.work();
    }
    let opened = Archive::load(&saved).unwrap().snapshot();
    assert_eq!(read_at_leisure(&opened, &bench.packs), Ok(then));

    bench.sweep();
    let used = bench.archive.layers.runs.iter().flat_map(|run| run.ids());
    assert_eq!(bench.memory.all().len(), used.count());
}

#[test]
fn any_damage_is_named_and_hides_only_a_part_and_merges_go_on_around_it() {
    for seed in 0..30 {
        let mut bench = Bench::new(seed);
        bench.fill(1500);
        let pages = bench.archive.pages();
        bench.reopen(&pages);
        let oldest = bench.archive.layers.runs.last().unwrap();
        let pack = oldest.0[bench.rng.usize(..oldest.0.len())].index.pack;
        let mut bytes = bench.memory.all().remove(&pack).unwrap().to_vec();
        let at = bench.rng.usize(..bytes.len());
        bytes[at] ^= 1 << bench.rng.u8(..8);
        match seed % 3 {
            0 => {}
            1 => bench.packs.write(pack, &bytes[..at]).unwrap(),
            _ => bench.packs.write(pack, &bytes).unwrap(),
        }
        bench.archive.purge();
        bench.fill(1500);
        assert!(bench.archive.log.bytes < SMALL.merge_bytes);

        let error = read_at_leisure(&bench.archive.snapshot(), &bench.packs).unwrap_err();
        assert!(error.to_string().contains(&pack.to_string()), "{error}");
        let (found, damaged) = bench.read();
        assert!(damaged > 0 && 2 * found.len() > bench.model.len());
        assert!(
            found
                .iter()
                .all(|(key, value)| bench.model.get(key) == Some(value))
        );
    }
}

#[test]
fn a_purge_and_an_export_leave_nothing_of_what_was_removed() {
    let secret = Bytes::from("a player's own words");
    let has_secret = |bytes: &Bytes| bytes.windows(secret.len()).any(|part| *part == secret);
    let mut bench = Bench::new(2);
    bench.archive.set(b"ada", Some(secret.clone()));
    bench.fill(1000);
    bench.archive.set(b"ada", None);
    bench.sweep();
    assert!(bench.memory.all().values().any(has_secret));

    let (mut pages, other) = (bench.archive.pages(), Arc::new(MemoryPacks::default()));
    let exported = export(&mut pages, bench.packs.clone()).unwrap();
    import((&mut pages, 7), exported.map(|it| it.unwrap().1), &*other).unwrap();
    assert!(!other.all().values().any(has_secret));
    let imported = Archive::load(&pages).unwrap().snapshot();
    assert_eq!(
        read_at_leisure(&imported, &(other as _)),
        Ok(bench.model.clone())
    );

    bench.archive.purge();
    bench.work();
    bench.sweep();
    assert!(!bench.memory.all().values().any(has_secret));
    assert_eq!(bench.read(), (bench.model.clone(), 0));
}

#[test]
fn a_sweep_spares_the_packs_of_another_world() {
    let mut bench = Bench::new(1);
    bench.fill(500);
    let theirs = bench.memory.list().unwrap();
    bench.reopen(&Pages::new());
    bench.context.identity = 7;
    bench.fill(500);
    bench.sweep();
    assert!(!theirs.is_empty() && theirs.iter().all(|it| bench.memory.all().contains_key(it)));
}

#[test]
fn a_run_that_is_not_finished_leaves_no_pack() {
    let packs = MemoryPacks::default();
    let mut writer = run::RunWriter::new(&packs, PackId::first(0, 1, 1), SMALL);
    for key in 1..200 {
        writer.push(vec![key].into(), Some(&[0; 20])).unwrap();
    }
    assert!(packs.all().len() > 3);
    drop(writer);
    assert!(packs.all().is_empty());
}
