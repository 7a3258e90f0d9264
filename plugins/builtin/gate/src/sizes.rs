//! The sizes among which a claim chooses by a label.

use std::collections::BTreeMap;

use berm_sdk::Metadata;
use berm_sdk::admit::Size;
use quantity::Quantity;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Sizes {
    pub label: String,
    pub values: BTreeMap<String, Amounts>,
    /// For a claim without the label, which otherwise keeps the template's size.
    pub default: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Amounts {
    pub cpu: Option<Quantity>,
    pub memory: Option<Quantity>,
}

impl Sizes {
    pub fn refusal(&self, labels: &Metadata) -> Option<String> {
        let is_listed = self.values.contains_key(labels.get(&self.label)?);
        (!is_listed).then(|| format!("the label `{}` must be one of {}", self.label, self.names()))
    }

    /// An unlisted value counts as none, for the claim that cannot be refused.
    pub fn size_for(&self, labels: &Metadata) -> Option<Size> {
        let mut names = labels.get(&self.label).into_iter().chain(&self.default);
        let Amounts { cpu, memory } = names.find_map(|name| self.values.get(name))?;
        let text = |amount: &Option<Quantity>| amount.as_ref().map(|it| it.text.clone());
        Some(Size { cpu: text(cpu), memory: text(memory) }).filter(|size| *size != Size::default())
    }

    pub fn names(&self) -> String {
        Vec::from_iter(self.values.keys().map(|name| format!("`{name}`"))).join(", ")
    }
}
