//! Which items a game can name without going through anything hidden, and by what paths.

use std::collections::BTreeMap;

use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item};

use crate::source::{Route, Source, head, is_shown, joined, leaves};

pub struct Export {
    pub path: String,
    /// The features that it needs, as [`gates`] gives them.
    pub gates: String,
}

#[derive(Default)]
pub struct Exports {
    /// By where each is defined.
    pub own: BTreeMap<Route, Export>,
    /// Those of other crates: the path here, and the path there.
    pub foreign: Vec<(String, String)>,
    /// Paths that are a second name for an item.
    pub aliases: Vec<String>,
}

impl Exports {
    pub fn of(source: &Source) -> Self {
        let mut exports = Self::default();
        exports.walk(source, &[], "", "");
        exports
    }

    fn walk(&mut self, source: &Source, module: &[String], prefix: &str, outer: &str) {
        for item in &source.modules[module] {
            let (names, attrs) = match (item, head(item)) {
                (Item::Use(it), _) if is_shown(&it.vis, &it.attrs) => {
                    (leaves(&it.tree), &it.attrs[..])
                }
                (_, Some(it)) if it.is_public => {
                    (vec![(it.name.to_string(), joined(&[], it.name))], it.attrs)
                }
                _ => continue,
            };
            for (name, target) in names {
                let (path, gates) = (format!("{prefix}{name}"), gates(attrs) + outer);
                let Some(route) = source.resolve(module, &target) else {
                    self.foreign.push((path, target.join("::")));
                    continue;
                };
                if source.modules.contains_key(&route) {
                    self.walk(source, &route, &format!("{path}::"), &gates);
                }
                let earlier = self.own.insert(route, Export { path, gates });
                self.aliases.extend(earlier.map(|export| export.path));
            }
        }
    }
}

pub fn gates(attrs: &[Attribute]) -> String {
    let conditions = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    conditions
        .map(|attr| format!(" {}", spelled(attr)))
        .collect()
}

/// Rewrites the crate's own types to their public paths, so that moving a file changes no line.
pub struct Publisher<'a> {
    pub source: &'a Source,
    pub exports: &'a Exports,
    pub module: &'a [String],
    /// The types that it met, and that have no public path.
    pub hidden: Vec<String>,
}

impl VisitMut for Publisher<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        let Some(route) = self.source.resolve(self.module, &segments(path)) else {
            return;
        };
        let Some(export) = self.exports.own.get(&route) else {
            return self.hidden.extend(route.last().cloned());
        };
        let arguments = path.segments.last().unwrap().arguments.clone();
        *path = syn::parse_str(&export.path).unwrap();
        path.segments.last_mut().unwrap().arguments = arguments;
    }

    /// A parameter's name is no part of the promise.
    fn visit_pat_type_mut(&mut self, parameter: &mut syn::PatType) {
        *parameter.pat = syn::parse_quote!(_);
        self.visit_type_mut(&mut parameter.ty);
    }

    fn visit_attribute_mut(&mut self, _: &mut Attribute) {}
}

pub fn segments(path: &syn::Path) -> Route {
    path.segments
        .iter()
        .map(|it| it.ident.to_string())
        .collect()
}

/// About as rustfmt would write it, on one line.
pub fn spelled(tokens: impl ToTokens) -> String {
    const TIDYING: [(&str, &str); 19] = [
        (" :: ", "::"),
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        ("& ", "&"),
        (" ,", ","),
        (" :", ":"),
        (" ;", ";"),
        (" (", "("),
        ("->(", "-> ("),
        ("(,)", "(, )"),
        (",)", ")"),
        ("=(", "= ("),
        ("_: ", ""),
        ("(mut self", "(self"),
        ("# [", "#["),
        ("$ ", "$"),
        ("? ", "?"),
        (",(", ", ("),
    ];
    let text = tokens.to_token_stream().to_string();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    TIDYING
        .iter()
        .fold(text, |text, (from, to)| text.replace(from, to))
}
