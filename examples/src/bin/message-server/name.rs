use std::sync::Arc;

/// The name of a user or a room, without the spaces around it. Case matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub const RULE: &str = "a name has 1 to 64 characters, and no control characters";

    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        let valid = (1..=64).contains(&text.chars().count()) && !text.contains(char::is_control);
        valid.then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
