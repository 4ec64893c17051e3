//! A plan as a CSV and as a page. In both, a user's text stays text.

use std::io::{self, Write};

use super::{Plan, Stage};
use crate::bots::trace::Trace;

/// Writes `t,id,node`, with a row for each of the trace's.
pub fn assignments(trace: &Trace, plan: &Plan, to: impl Write) -> io::Result<()> {
    let movers: Vec<_> = trace.movers.iter().map(|name| inert(name)).collect();
    let names: Vec<_> = (0..plan.summary.nodes).map(|it| it.to_string()).collect();
    let mut nodes = plan.nodes.iter().map(|&node| &names[usize::from(node)]);
    let mut csv = csv::Writer::from_writer(to);
    csv.write_record(["t", "id", "node"])?;
    for (rows, stamp) in trace.rows.chunk_by(|a, b| a.t == b.t).zip(&trace.stamps) {
        let stamp = stamp.to_string();
        for (row, node) in rows.iter().zip(&mut nodes) {
            csv.write_record([
                stamp.as_bytes(),
                &movers[row.mover as usize],
                node.as_bytes(),
            ])?;
        }
    }
    csv.flush()
}

/// A name that no spreadsheet will run as a formula.
fn inert(name: &[u8]) -> Vec<u8> {
    let is_number = str::from_utf8(name).is_ok_and(|name| name.parse::<f64>().is_ok());
    match name {
        [b'=' | b'+' | b'-' | b'@', ..] if !is_number => [b"'", name].concat(),
        _ => name.to_vec(),
    }
}

/// One page that plays the trace under its cells, and loads nothing else.
pub fn page(title: &str, stage: &Stage, plan: &Plan) -> String {
    let data = serde_json::json!({
        "title": title,
        "world": stage.corners(),
        "summary": plan.summary,
        "node_movers": plan.summary.node_movers,
        "film": plan.film,
    });
    // Only a `<` could end the script that holds the data.
    let data = data.to_string().replace('<', "\\u003c");
    include_str!("page.html")
        .replacen("/*SCRIPT*/", include_str!("page.js"), 1)
        .replacen("/*DATA*/", &data, 1)
}
