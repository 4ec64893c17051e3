//! A caller is told of the world only once that is saved, so no crash can undo what it was told.

use std::time::Duration;

use tokio::time::timeout;

use super::problem::Problem;
use super::state::ApiState;

/// How long an answer that must work on a failing store waits for a healthy one.
const PATIENCE: Duration = Duration::from_secs(1);

/// Names the world as it was at some moment of a term.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    pub term: u64,
    pub save: u64,
}

/// How far the active daemon has saved. The default is that of no term.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Saved {
    pub mark: Mark,
    pub pause_reason: Option<String>,
}

impl ApiState {
    /// Makes a change, and waits for its save for as long as the request may take.
    pub async fn change<T>(
        &self,
        change: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let term = self.term();
        let outcome = change.await?;
        self.until_saved(term, false).await.map(|()| outcome)
    }

    /// Reads the world, and waits for the save of what was read. A paused world gives an error.
    pub async fn confirmed<T>(
        &self,
        read: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let term = self.term();
        let found = read.await?;
        if self.context.confirms {
            self.until_saved(term, true).await?;
        }
        Ok(found)
    }

    /// The same for what operators need most when the store fails: it then comes unsaved.
    pub async fn confirmed_if_possible<T>(
        &self,
        read: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let term = self.term();
        let found = read.await?;
        if self.context.confirms {
            _ = timeout(PATIENCE, self.until_saved(term, true)).await;
        }
        Ok(found)
    }

    /// Waits until the store has the world as it is now. A paused world gives an error.
    pub async fn catch_up(&self) -> Result<(), Problem> {
        self.until_saved(self.term(), true).await
    }

    fn term(&self) -> u64 {
        self.context.saved.borrow().mark.term
    }

    /// Until the world as it is now is saved in that term.
    async fn until_saved(&self, term: u64, minds_pause: bool) -> Result<(), Problem> {
        let (Mark { term: now, save }, mut saved) =
            (self.mark().await?, self.context.saved.clone());
        let is_over = |it: &Saved| {
            it.mark.term != term
                || it.mark.save >= save
                || (minds_pause && it.pause_reason.is_some())
        };
        match saved.wait_for(is_over).await.as_deref() {
            Ok(Saved { mark, .. }) if [now, mark.term] == [term; 2] && mark.save >= save => Ok(()),
            Ok(Saved {
                pause_reason: Some(why),
                ..
            }) => Err(Problem::unavailable(format!(
                "the world is paused, and its last changes are not saved: {why}"
            ))),
            _ => Err(Problem::no_world()),
        }
    }
}
