//! `#[derive(Object)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, Expr, Field, Lit, LitInt, LitStr, Member, Result};

use crate::derive::{changes_bytes, set, type_text};

/// A set of fields travels as one number of at most 56 bits.
const MAX_FIELDS: usize = 56;

/// What `#[object(...)]` on a type says.
#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    id: Option<LitInt>,
    rate: Option<f64>,
    priority: Option<f64>,
}

/// A field, and what `#[object(...)]` on it says.
struct Part<'a> {
    member: Member,
    field: &'a Field,
    name: Option<LitStr>,
    step: Option<Expr>,
    owner_only: bool,
    default: bool,
    skip: bool,
}

pub fn expand(input: DeriveInput) -> TokenStream {
    implement(&input).unwrap_or_else(Error::into_compile_error)
}

fn implement(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let Data::Struct(data) = &input.data else {
        return Err(Error::new(ident.span(), "an object's state is a struct; make this one of its fields"));
    };
    if let Some(param) = input.generics.params.first() {
        return Err(Error::new_spanned(param, "an object's state cannot borrow or be generic"));
    }
    let options = Options::read(&input.attrs)?;
    let parts = data.fields.members().zip(&data.fields).map(Part::read).collect::<Result<Vec<_>>>()?;
    let sent: Vec<_> = parts.iter().filter(|part| !part.skip).collect();
    if let Some(extra) = sent.get(MAX_FIELDS) {
        let advice = format!("an object has at most {MAX_FIELDS} fields; group some into a struct");
        return Err(Error::new_spanned(extra.field, advice));
    }
    let info = options.info(&ident.unraw().to_string(), &sent);
    let (writes, reads) = (sent.iter().map(|part| part.writing()), parts.iter().map(Part::reading));
    let result = |ok| quote!(::core::result::Result<#ok, ::netcore::codec::CodecError>);
    let (written, read) = (result(quote!(())), result(quote!(Self)));
    Ok(quote! {
        #[automatically_derived]
        #[allow(clippy::unnecessary_cast, clippy::redundant_closure, clippy::unwrap_or_default)]
        impl ::netcore::Object for #ident {
            const INFO: &'static ::netcore::objects::ObjectInfo = &#info;

            #[inline]
            fn write_fields(&self, __fields: &mut ::netcore::objects::FieldWriter<'_>) -> #written {
                #(#writes)*
                ::core::result::Result::Ok(())
            }

            #[inline]
            fn read_fields(__fields: &mut ::netcore::objects::FieldReader<'_>) -> #read {
                ::core::result::Result::Ok(Self { #(#reads),* })
            }
        }

        // A bad step is then reported even if nothing uses the type.
        const _: &::netcore::objects::ObjectInfo = <#ident as ::netcore::Object>::INFO;
    })
}

fn for_each_option(
    attributes: &[Attribute],
    mut take: impl FnMut(&str, &ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("object")).try_for_each(|attribute| {
        attribute.parse_nested_meta(|meta| take(&meta.path.to_token_stream().to_string(), &meta))
    })
}

fn number(meta: &ParseNestedMeta<'_>, what: &str) -> Result<f64> {
    let literal: Lit = meta.value()?.parse()?;
    let number = match &literal {
        Lit::Int(int) => int.base10_parse().ok(),
        Lit::Float(float) => float.base10_parse().ok(),
        _ => None,
    };
    let in_range = number.filter(|number| (0.001..=1000.0).contains(number));
    in_range.ok_or_else(|| Error::new(literal.span(), format!("a {what} is a number from 0.001 to 1000")))
}

impl Options {
    fn read(attributes: &[Attribute]) -> Result<Self> {
        let mut options = Self::default();
        for_each_option(attributes, |word, meta| match word {
            "name" => set(&mut options.name, meta.value()?.parse()?, meta.path.span(), word),
            "id" => set(&mut options.id, meta.value()?.parse()?, meta.path.span(), word),
            "rate" => set(&mut options.rate, number(meta, word)?, meta.path.span(), word),
            "priority" => set(&mut options.priority, number(meta, word)?, meta.path.span(), word),
            _ => Err(meta.error("unknown option; a type's are rate, priority, name and id")),
        })?;
        match &options.name {
            Some(name) if !(1..=128).contains(&name.value().len()) => {
                Err(Error::new(name.span(), "a name has 1 to 128 bytes"))
            }
            _ => Ok(options),
        }
    }

    fn info(&self, type_name: &str, sent: &[&Part<'_>]) -> TokenStream {
        let name = self.name.as_ref().map_or(type_name.into(), LitStr::value);
        let (id, hashes) = (self.id.iter(), sent.iter().map(|part| part.hash()));
        let owner_only = sent.iter().rev().fold(0, |mask, part| mask << 1 | u64::from(part.owner_only));
        let interval = self.rate.map_or(0, |rate| (1e6 / rate) as u32);
        let priority = self.priority.unwrap_or(1.0) as f32;
        quote! {
            ::netcore::objects::ObjectInfo {
                identity: ::netcore::rpc::RpcInfo {
                    #(id: #id,)*
                    ..::netcore::rpc::RpcInfo::new(
                        ::core::concat!(::core::module_path!(), "::", #type_name),
                        #name,
                        const { &[#(#hashes),*] },
                        // In the place of a reply, so that no call is ever taken for an object.
                        ::netcore::rpc::RpcInfo::hash("an object"),
                    )
                },
                owner_only: #owner_only,
                interval: #interval,
                priority: #priority,
            }
        }
    }
}

impl<'a> Part<'a> {
    fn read((member, field): (Member, &'a Field)) -> Result<Self> {
        let mut part =
            Self { member, field, name: None, step: None, owner_only: false, default: false, skip: false };
        for_each_option(&field.attrs, |word, meta| {
            match word {
                "step" => set(&mut part.step, meta.value()?.parse()?, meta.path.span(), word)?,
                "name" => set(&mut part.name, meta.value()?.parse()?, meta.path.span(), word)?,
                "owner_only" => part.owner_only = true,
                "default" => part.default = true,
                "skip" => part.skip = true,
                _ => {
                    return Err(
                        meta.error("unknown option; a field's are step, owner_only, default, name and skip")
                    );
                }
            }
            Ok(())
        })?;
        // Ignoring one would send what the game meant to keep back, or in another form.
        if !part.skip && changes_bytes(&field.attrs) {
            let advice =
                "an object's fields are sent without serde's options; use #[object(skip)] or a wrapper type";
            return Err(Error::new_spanned(field, advice));
        }
        Ok(part)
    }

    fn name(&self) -> String {
        let own = || self.field.ident.as_ref().map(|ident| ident.unraw().to_string()).unwrap_or_default();
        self.name.as_ref().map_or_else(own, LitStr::value)
    }

    fn step(&self) -> Option<TokenStream> {
        self.step.as_ref().map(|step| quote!(const { (#step) as ::core::primitive::f64 }))
    }

    fn hash(&self) -> TokenStream {
        let text = format!("{}:{}", self.name(), type_text(&self.field.ty));
        let hash = quote!(::netcore::rpc::RpcInfo::hash(#text));
        match self.step() {
            Some(step) => {
                quote_spanned!(self.step.span()=> ::netcore::objects::ObjectInfo::stepped(#hash, #step))
            }
            None => hash,
        }
    }

    fn writing(&self) -> TokenStream {
        let Self { member, field: Field { ty, .. }, .. } = self;
        match self.step() {
            Some(step) => quote!(__fields.stepped::<#ty>(&self.#member, #step)?;),
            None => quote!(__fields.plain::<#ty>(&self.#member)?;),
        }
    }

    fn reading(&self) -> TokenStream {
        let Self { member, field: Field { ty, .. }, .. } = self;
        let default = quote!(<#ty as ::core::default::Default>::default);
        let read = match self.step() {
            _ if self.skip => return quote!(#member: #default()),
            Some(step) => quote!(__fields.stepped::<#ty>(#step)?),
            None => quote!(__fields.plain::<#ty>()?),
        };
        if self.default || self.owner_only {
            return quote!(#member: #read.unwrap_or_else(|| #default()));
        }
        let name = member.to_token_stream().to_string();
        quote!(#member: #read.ok_or_else(|| ::netcore::objects::FieldReader::missing(#name))?)
    }
}
