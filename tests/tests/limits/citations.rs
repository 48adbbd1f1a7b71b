//! The manual cites tests as `suite name`, in the last cell of a table's row.

use std::fs;
use std::path::Path;

/// A suite's source: one file, or a folder of them.
fn source(root: &Path, suite: &str) -> String {
    let places = ["tests", "examples", "netcore"].map(|package| root.join(package).join("tests").join(suite));
    let files = places.iter().flat_map(|place| {
        let folder = fs::read_dir(place).into_iter().flatten().map(|file| file.unwrap().path());
        folder.chain([place.with_extension("rs")])
    });
    files.filter_map(|file| fs::read_to_string(file).ok()).collect()
}

fn has_test(source: &str, name: &str) -> bool {
    let first_function = |text: &str| Some(text.split_once("fn ")?.1.split_once('(')?.0 == name);
    source.split("#[test]").skip(1).any(|text| first_function(text) == Some(true))
}

#[test]
fn every_test_that_the_manual_cites_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for page in ["docs/guarantees.md", "docs/limits.md"] {
        let text = fs::read_to_string(root.join(page)).unwrap();
        let cells = text.lines().filter_map(|line| line.strip_suffix('|')?.rsplit('|').next());
        let cited = Vec::from_iter(
            cells
                .flat_map(|cell| cell.split('`').skip(1).step_by(2))
                .filter_map(|code| code.split_once(' '))
                .filter(|(suite, name)| {
                    [suite, name].iter().all(|word| word.chars().all(|c| c == '_' || c.is_alphanumeric()))
                }),
        );
        assert!(cited.len() > 20, "{page}");
        let missing =
            Vec::from_iter(cited.iter().filter(|(suite, name)| !has_test(&source(root, suite), name)));
        assert!(missing.is_empty(), "{page} cites tests that do not exist: {missing:?}");
    }
}
