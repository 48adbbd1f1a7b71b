//! Describes fields so that two builds agree exactly when they write the same bytes for the same
//! meaning, as far as names can tell: `&str` and `String` are one type, `u32` and `i32` are not.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Data, DeriveInput, Expr, ExprLit, Field, Fields, GenericArgument, Ident, Lit, Meta,
    PathArguments, Token, Type, Variant,
};

/// The serde options that put other bytes in place of a value's own.
const CONVERSIONS: [&str; 7] =
    ["with", "serialize_with", "deserialize_with", "from", "try_from", "into", "transparent"];

/// One text for each field of a struct, or for each variant of an enum.
pub fn describe(input: &DeriveInput, codec: Option<&Type>) -> Vec<String> {
    let (mut parts, converted) = (parts(&input.data), conversions(&input.attrs));
    // What travels is then another type, to which our fields cannot be appended.
    if !converted.is_empty() {
        parts = vec![parts.join(",") + &converted];
    }
    if let Some(codec) = codec.map(type_text).filter(|codec| codec != "Bincode") {
        parts.iter_mut().for_each(|part| *part += &format!(" codec={codec}"));
    }
    parts
}

fn parts(data: &Data) -> Vec<String> {
    match data {
        Data::Struct(data) => fields(&data.fields),
        Data::Enum(data) => {
            let variants = data.variants.iter().filter(|variant| !is_skipped(&variant.attrs));
            variants.map(variant).collect()
        }
        Data::Union(_) => Vec::new(),
    }
}

fn variant(Variant { attrs, ident, fields: own, discriminant, .. }: &Variant) -> String {
    // A hand-written or `repr` serialisation sends the number.
    let number = discriminant.as_ref().map(|(_, number)| format!("={}", tokens(number))).unwrap_or_default();
    format!("{}({}){number}{}", name(attrs, Some(ident)), fields(own).join(","), conversions(attrs))
}

fn fields(fields: &Fields) -> Vec<String> {
    let sent = fields.iter().filter(|field| !is_skipped(&field.attrs));
    sent.map(|Field { attrs, ident, ty, .. }| {
        format!("{}:{}{}", name(attrs, ident.as_ref()), type_text(ty), conversions(attrs))
    })
    .collect()
}

fn conversions(attributes: &[Attribute]) -> String {
    let mut texts: Vec<_> = serde_options(attributes)
        .filter(|option| CONVERSIONS.iter().any(|word| option.path().is_ident(word)))
        .map(|option| format!(" {}", tokens(&option)))
        // This one only writes the same bytes faster.
        .filter(|text| text != r#" with="serde_bytes""#)
        .collect();
    texts.sort();
    texts.concat()
}

/// Whether serde is told to leave a field out, or to write it in another form.
pub fn changes_bytes(attributes: &[Attribute]) -> bool {
    is_skipped(attributes) || !conversions(attributes).is_empty()
}

fn tokens(tokens: &dyn ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

/// Everything inside `#[serde(...)]`. What does not parse is for serde to report.
pub fn serde_options(attributes: &[Attribute]) -> impl Iterator<Item = Meta> {
    let serde = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    serde
        .filter_map(|attribute| {
            attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()
        })
        .flatten()
}

pub fn is_skipped(attributes: &[Attribute]) -> bool {
    serde_options(attributes).any(|option| option.path().is_ident("skip"))
}

fn name(attributes: &[Attribute], ident: Option<&Ident>) -> String {
    let renamed = serde_options(attributes).find_map(|option| match option {
        Meta::NameValue(pair) if pair.path.is_ident("rename") => match pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) => Some(name.value()),
            _ => None,
        },
        _ => None,
    });
    renamed.or(ident.map(|ident| ident.unraw().to_string())).unwrap_or_default()
}

pub fn type_text(ty: &Type) -> String {
    let list = |types: &mut dyn Iterator<Item = &Type>| types.map(type_text).collect::<Vec<_>>().join(",");
    match ty {
        Type::Reference(reference) => type_text(&reference.elem),
        Type::Group(group) => type_text(&group.elem),
        Type::Paren(paren) => type_text(&paren.elem),
        Type::Slice(slice) => format!("[{}]", type_text(&slice.elem)),
        Type::Array(array) => format!("[{};{}]", type_text(&array.elem), tokens(&array.len)),
        Type::Tuple(tuple) => format!("({})", list(&mut tuple.elems.iter())),
        Type::Path(path) if let Some(last) = path.path.segments.last() => {
            let arguments = match &last.arguments {
                PathArguments::AngleBracketed(arguments) => arguments.args.iter().collect(),
                _ => Vec::new(),
            };
            let texts = arguments.into_iter().filter_map(|argument| match argument {
                GenericArgument::Type(ty) => Some(type_text(ty)),
                GenericArgument::Lifetime(_) => None,
                other => Some(tokens(other)),
            });
            let inner = texts.collect::<Vec<_>>().join(",");
            match last.ident.to_string().as_str() {
                "String" => "str".into(),
                "Bytes" | "ByteBuf" => "[u8]".into(),
                "Vec" | "VecDeque" => format!("[{inner}]"),
                "Box" | "Rc" | "Arc" | "Cow" => inner,
                name if inner.is_empty() => name.into(),
                name => format!("{name}<{inner}>"),
            }
        }
        other => tokens(other),
    }
}
