//! What the compiler says of mistakes with the macros. `TRYBUILD=overwrite` records new wording.

#[test]
fn errors_point_at_the_mistake() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/cases/*.rs");
}
