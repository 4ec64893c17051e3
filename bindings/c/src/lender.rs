//! An owner together with what borrows from it: a node with its step, a client with its guard.

use std::ptr::NonNull;

pub struct Lender<Owner, Loan> {
    loan: Option<Loan>,
    /// A box, which must not be moved as one while it is borrowed.
    owner: NonNull<Owner>,
}

impl<Owner: 'static, Loan> Lender<Owner, Loan> {
    pub fn new(owner: Owner) -> Self {
        Self {
            loan: None,
            owner: NonNull::from(Box::leak(Box::new(owner))),
        }
    }

    /// The owner, unless it is borrowed.
    pub fn owner(&mut self) -> Option<&mut Owner> {
        match self.loan {
            // SAFETY: the box is alive, and with no loan nothing else points to it.
            None => Some(unsafe { self.owner.as_mut() }),
            Some(_) => None,
        }
    }

    pub fn loan(&mut self) -> Option<&mut Loan> {
        self.loan.as_mut()
    }

    /// Ends any loan, and keeps the one that `borrow` makes.
    ///
    /// # Safety
    /// The reference goes into the loan alone, and nothing that outlives the loan is got from it.
    pub unsafe fn lend<E>(
        &mut self,
        borrow: impl FnOnce(&'static mut Owner) -> Result<Option<Loan>, E>,
    ) -> Result<bool, E> {
        self.loan = None;
        // SAFETY: the box outlives the loan, and `owner` gives nothing while there is one.
        self.loan = borrow(unsafe { self.owner.as_mut() })?;
        Ok(self.loan.is_some())
    }

    /// # Safety
    /// The loan is dropped before this is used again.
    pub unsafe fn recall(&mut self) -> Option<Loan> {
        self.loan.take()
    }
}

impl<Owner, Loan> Drop for Lender<Owner, Loan> {
    fn drop(&mut self) {
        self.loan = None;
        // SAFETY: it came from a box, and nothing borrows it any more.
        drop(unsafe { Box::from_raw(self.owner.as_ptr()) });
    }
}
