use std::fmt::{self, Write};

/// Shows a peer's text with everything escaped that could drive a terminal or forge a log line.
///
/// Control characters other than tab, line separators and direction overrides become escapes;
/// text in any script is left as it is.
///
/// ```
/// assert_eq!(netcore::printable("héllo\n\u{1b}[2J").to_string(), r"héllo\n\u{1b}[2J");
/// ```
pub fn printable(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            let steers = c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if steers && c != '\t' { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    })
}
