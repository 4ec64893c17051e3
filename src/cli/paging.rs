//! Lists that the daemon gives in pages.

use serde_json::{Map, Value, json};
use ureq::http::Method;

use super::remote::{Remote, query};
use super::table::{Column, table, text};
use super::{Failure, print};
use crate::admin::MAX_PAGE;

#[derive(clap::Args)]
pub struct Paging {
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

/// The rows of several pages.
pub struct Rows {
    pub rows: Vec<Value>,
    member: &'static str,
    next: Value,
}

impl Paging {
    /// `path` ends with its [`query`], and each answer has its rows in `member`.
    pub fn list(&self, daemon: &Remote, path: &str, member: &'static str) -> Result<Rows, Failure> {
        let (mut rows, mut after) = (Vec::new(), None);
        loop {
            let size = MAX_PAGE.min(self.limit as usize - rows.len());
            let path = format!("{path}{}limit={size}", query([("after", &after)]));
            let mut page: Map<String, Value> = daemon.call(Method::GET, &path)?;
            if let Some(Value::Array(more)) = page.remove(member) {
                rows.extend(more);
            }
            let next = page.remove("next").unwrap_or_default();
            let is_stuck = after.replace(text(&next)) == after;
            if next.is_null() || is_stuck || rows.len() >= self.limit as usize {
                return Ok(Rows { rows, member, next });
            }
        }
    }
}

impl Rows {
    /// As one JSON object like a page, or as a table.
    pub fn print(&self, as_json: bool, columns: &[Column<Value>]) -> Result<(), Failure> {
        if as_json {
            return print(json!({ self.member: self.rows, "next": self.next }));
        }
        print(table(&self.rows, columns, columns.len()))?;
        match self.next {
            Value::Null => Ok(()),
            _ => print("There are more: raise --limit, or narrow the search."),
        }
    }
}
