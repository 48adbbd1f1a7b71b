use netcore::prelude::*;

#[derive(Object)]
struct Whole(#[object(step = 0.5)] u32);

#[derive(Object)]
struct Still(#[object(step = 0.0)] f32);

#[derive(serde::Serialize, serde::Deserialize)]
struct Card(u8);

#[derive(Object)]
struct Hand(#[object(owner_only)] Card);

fn main() {}
