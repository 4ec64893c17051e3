//! Which entities have changed since the journal last looked, other than by a commit's updates.

use super::Slot;

/// How much of an entity the journal must write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    #[default]
    Nothing,
    /// All but its fields and its mail.
    Header,
    Whole,
}

#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    edit: Edit,
    mail: bool,
}

/// It notes nothing until [`Self::start`], so a table that has no journal pays nothing.
#[derive(Debug, Default)]
pub struct Edits {
    is_on: bool,
    /// By slot.
    marks: Vec<Marks>,
    edited: Vec<Slot>,
    mailboxes: Vec<Slot>,
    swaps: Vec<[u32; 2]>,
}

impl Edits {
    pub fn start(&mut self) {
        self.is_on = true;
    }

    #[inline]
    fn marks(&mut self, slot: Slot) -> Option<&mut Marks> {
        if self.is_on && slot as usize >= self.marks.len() {
            self.marks.resize(slot as usize + 1, Marks::default());
        }
        self.marks.get_mut(slot as usize)
    }

    #[inline]
    pub(super) fn note(&mut self, slot: Slot, edit: Edit) {
        let Some(marks) = self.marks(slot) else {
            return;
        };
        let before = marks.edit;
        marks.edit = before.max(edit);
        if before == Edit::Nothing {
            self.edited.push(slot);
        }
    }

    #[inline]
    pub(super) fn note_mail(&mut self, slot: Slot) {
        if (self.marks(slot)).is_some_and(|marks| !std::mem::replace(&mut marks.mail, true)) {
            self.mailboxes.push(slot);
        }
    }

    pub(super) fn note_swap(&mut self, rows: [usize; 2]) {
        if self.is_on {
            self.swaps.push(rows.map(|row| row as u32));
        }
    }

    /// The pairs of rows that have changed places, in order.
    pub fn take_swaps(&mut self) -> impl Iterator<Item = [u32; 2]> {
        self.swaps.drain(..)
    }

    pub fn take_edited(&mut self) -> Vec<(Slot, Edit)> {
        let take = |slot| (slot, std::mem::take(&mut self.marks[slot as usize].edit));
        self.edited.drain(..).map(take).collect()
    }

    pub fn take_mailboxes(&mut self) -> Vec<Slot> {
        let clear = |slot: &Slot| self.marks[*slot as usize].mail = false;
        self.mailboxes.drain(..).inspect(clear).collect()
    }
}
