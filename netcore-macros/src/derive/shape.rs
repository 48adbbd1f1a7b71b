//! Describes fields so that two builds agree exactly when they write the same bytes for the same
//! meaning, as far as names can tell: `&str` and `String` are one type, `u32` and `i32` are not.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Data, Expr, ExprLit, Fields, GenericArgument, Ident, Lit, Meta, PathArguments, Token, Type,
};

/// One text for each field of a struct, or for each variant of an enum.
pub fn describe(data: &Data) -> Vec<String> {
    match data {
        Data::Struct(data) => fields(&data.fields),
        Data::Enum(data) => {
            let variants = data.variants.iter().filter(|variant| !is_skipped(&variant.attrs));
            variants
                .map(|v| format!("{}({})", name(&v.attrs, Some(&v.ident)), fields(&v.fields).join(",")))
                .collect()
        }
        Data::Union(_) => Vec::new(),
    }
}

fn fields(fields: &Fields) -> Vec<String> {
    let sent = fields.iter().filter(|field| !is_skipped(&field.attrs));
    sent.map(|field| format!("{}:{}", name(&field.attrs, field.ident.as_ref()), type_text(&field.ty)))
        .collect()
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

fn is_skipped(attributes: &[Attribute]) -> bool {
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
    let tokens = |tokens: &dyn ToTokens| tokens.to_token_stream().to_string().replace(' ', "");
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
