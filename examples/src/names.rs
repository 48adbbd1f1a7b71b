//! Which names of the message server's users can be told from others in a line of `NAME: text`.

use icu_properties::props::{
    BinaryProperty, CanonicalCombiningClass, DefaultIgnorableCodePoint, Emoji, EmojiModifier,
    EnumeratedProperty, ExtendedPictographic, GeneralCategory, GeneralCategoryGroup, Ideographic,
    JoiningType, Script, VariationSelector,
};

const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
const TEXT_STYLE: char = '\u{fe0e}';
const EMOJI_STYLE: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';
const BRAILLE_BLANK: char = '\u{2800}';

/// Whether `name` has no colon, and nothing invisible that its script or its emoji do not need.
pub fn is_plain(name: &str) -> bool {
    let padded: Vec<_> = format!(" {name} ").chars().collect();
    // A mark with nothing to sit on may not show at all.
    !GeneralCategoryGroup::Mark.contains(GeneralCategory::for_char(padded[1]))
        // Any bytes that are not UTF-8 would address a name with the replacement character.
        && !name.contains([':', char::REPLACEMENT_CHARACTER])
        && padded.array_windows().all(|&[before, c, after]| !is_invisible(c) || is_needed(before, c, after))
}

fn is_invisible(c: char) -> bool {
    DefaultIgnorableCodePoint::for_char(c)
        || GeneralCategory::for_char(c) == GeneralCategory::Format
        || c == BRAILLE_BLANK
}

/// Whether the invisible `c` can change how its neighbours are drawn.
fn is_needed(before: char, c: char, after: char) -> bool {
    let is_virama = |c| CanonicalCombiningClass::for_char(c) == CanonicalCombiningClass::Virama;
    let is_cursive = |c| JoiningType::for_char(c) != JoiningType::NonJoining && !is_invisible(c);
    // Tags spell the region of a flag such as Scotland's.
    let is_tag = |c| matches!(c, '\u{e0020}'..='\u{e007f}');
    match (c, Script::for_char(c)) {
        (JOINER, _) if ExtendedPictographic::for_char(after) => {
            ExtendedPictographic::for_char(before) || EmojiModifier::for_char(before) || before == EMOJI_STYLE
        }
        (JOINER | NON_JOINER, _) => {
            is_virama(before) || is_virama(after) || (is_cursive(before) && is_cursive(after))
        }
        (TEXT_STYLE | EMOJI_STYLE, _) => Emoji::for_char(before) && (!before.is_ascii() || after == KEYCAP),
        (_, script @ (Script::Mongolian | Script::EgyptianHieroglyphs)) => Script::for_char(before) == script,
        _ if VariationSelector::for_char(c) => {
            Ideographic::for_char(before) || Script::for_char(before) == Script::Myanmar
        }
        _ => is_tag(c) && (before == '🏴' || is_tag(before)),
    }
}
