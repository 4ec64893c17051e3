//! A tab with one of the modules in `pages`, which use the built package.

use serde_json::Value;

use crate::harness::browser::Browser;
use crate::harness::wait_for_value;
use crate::{in_checkout, open, site};

pub struct Page {
    pub browser: Browser,
}

impl Page {
    pub fn open(module: &str) -> Self {
        let site = site::serve_folder(in_checkout(""));
        Self {
            browser: open(&format!("{site}/tests/web/pages/index.html#{module}")),
        }
    }

    /// Calls a function that the module exports, with a JSON list of arguments.
    #[track_caller]
    pub fn call(&self, function: &str, arguments: Value) -> Value {
        let call = format!("window.loaded.then(it => it.{function}(...{arguments}))");
        self.browser.evaluate(&call)
    }

    /// The first of the module's reports that meets `condition`.
    #[track_caller]
    pub fn wait_for(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for_value(what, || {
            let report = self.call("report", Value::Array(Vec::new()));
            assert_eq!(report["errors"], Value::Array(Vec::new()), "{report}");
            assert_ne!(report["state"], "closed", "{report}");
            condition(&report).then_some(report)
        })
    }
}
