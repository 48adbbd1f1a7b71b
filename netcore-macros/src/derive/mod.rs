//! `#[derive(Rpc)]`.

mod options;
mod shape;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, Field, GenericParam, Member, Result, parse_quote};

use self::options::Options;
pub use self::options::set;
pub use self::shape::{changes_bytes, type_text};

/// These make serde write something that a format without field names cannot read back.
const NEEDS_NAMES: [&str; 6] =
    ["flatten", "untagged", "tag", "skip_serializing_if", "skip_serializing", "skip_deserializing"];

/// After a mistake the traits are still implemented, so that it is the only error reported.
pub fn expand(input: DeriveInput) -> TokenStream {
    if let Err(error) = check_kind(&input) {
        return error.into_compile_error();
    }
    let (mut options, mut key) = (Options::default(), None);
    let checked = options.read(&input.attrs).and_then(|()| {
        key = key_field(&input.data)?;
        options.check(key.as_ref().map(|(_, field)| field.span()))?;
        if options.codec.is_none() { check_serde(&input) } else { Ok(()) }
    });
    let (error, impls) = (checked.err().map(Error::into_compile_error), implement(&input, &options, key));
    quote!(#error #impls)
}

fn implement(input: &DeriveInput, options: &Options, key: Option<(Member, &Field)>) -> TokenStream {
    let ident = &input.ident;
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let lifetimes = input.generics.lifetimes().map(|param| &param.lifetime);
    let mut borrowing = input.generics.clone();
    borrowing.params.insert(0, parse_quote!('__de: #(#lifetimes)+*));
    let borrowing = borrowing.split_for_impl().0;

    let (encode, decode) = match &options.codec {
        Some(codec) => (
            quote!(<#codec as ::netcore::codec::Codec<'_, Self>>::encode),
            quote!(<#codec as ::netcore::codec::Codec<'__de, Self>>::decode),
        ),
        // Not through the trait, which would report each missing serde derive twice.
        None => (quote!(::netcore::codec::encode), quote!(::netcore::codec::decode)),
    };
    let info = info(input, options, key.is_some());
    let reply = options.reply.as_ref().map_or(quote!(()), ToTokens::to_token_stream);
    let request = options
        .reply
        .as_ref()
        .map(|_| quote!(impl #generics ::netcore::rpc::Request for #ident #arguments #bounds {}));
    let (out, encoded) = (
        quote!(&mut ::std::vec::Vec<::core::primitive::u8>),
        quote!(::core::result::Result<(), ::netcore::codec::CodecError>),
    );
    let (encode_key, keyed) = key
        .map(|(member, Field { ty, .. })| {
            let encode = quote!(fn encode_key(&self, __out: #out) -> #encoded { ::netcore::codec::encode(&self.#member, __out) });
            (encode, quote!(impl #generics ::netcore::rpc::Keyed for #ident #arguments #bounds { type Key = #ty; }))
        })
        .unzip();

    quote! {
        #[automatically_derived]
        impl #generics ::netcore::Rpc for #ident #arguments #bounds {
            const INFO: &'static ::netcore::rpc::RpcInfo = &#info;
            type Reply = #reply;

            #[inline]
            fn encode(&self, __out: #out) -> #encoded {
                #encode(self, __out)
            }

            #encode_key
        }

        #[automatically_derived]
        impl #borrowing ::netcore::rpc::Decode<'__de> for #ident #arguments #bounds {
            #[inline]
            fn decode(__input: ::netcore::codec::Input<'__de>) -> ::core::result::Result<Self, ::netcore::codec::CodecError> {
                #decode(__input)
            }
        }

        #request
        #keyed
    }
}

fn info(input: &DeriveInput, options: &Options, keyed: bool) -> TokenStream {
    let type_name = input.ident.unraw().to_string();
    let name = options.name.as_ref().map_or(type_name.clone(), syn::LitStr::value);
    let fields = shape::describe(input, options.codec.as_ref());
    let reply = options
        .reply
        .as_ref()
        .map(shape::type_text)
        .map_or(quote!(0), |text| quote!(::netcore::rpc::RpcInfo::hash(#text)));
    let format = options.codec.as_ref().map_or(
        quote!(::core::option::Option::None),
        |codec| quote!(<#codec as ::netcore::codec::Codec<'_, Self>>::FORMAT),
    );
    let (numbered, secure) = (options.id.as_ref().map(|id| quote!(.numbered(#id, #format))), options.secure);
    let Options { anyone, any_level, .. } = options;
    let delivery = options.delivery.iter();
    let channel = options.channel.iter();
    let keep_last = options.keep_last.iter();
    quote! {
        ::netcore::rpc::RpcInfo {
            #(delivery: ::netcore::rpc::Delivery::#delivery,)*
            #(channel: #channel,)*
            #(keep_last: ::core::option::Option::Some(#keep_last),)*
            keyed: #keyed,
            secure: #secure,
            anyone: #anyone,
            any_level: #any_level,
            ..::netcore::rpc::RpcInfo::new(
                ::core::concat!(::core::module_path!(), "::", #type_name),
                #name,
                const { &[#(::netcore::rpc::RpcInfo::hash(#fields)),*] },
                #reply,
            )#numbered
        }
    }
}

/// The attributes of every variant and field.
fn inner_attributes(data: &Data) -> Vec<&[Attribute]> {
    match data {
        Data::Struct(data) => data.fields.iter().map(|field| &field.attrs[..]).collect(),
        Data::Enum(data) => {
            let variants = data.variants.iter();
            variants
                .flat_map(|variant| {
                    variant.fields.iter().map(|field| &field.attrs[..]).chain([&variant.attrs[..]])
                })
                .collect()
        }
        Data::Union(_) => Vec::new(),
    }
}

fn check_kind(input: &DeriveInput) -> Result<()> {
    if let Data::Union(union) = &input.data {
        return Err(Error::new(union.union_token.span, "an RPC is a struct or an enum"));
    }
    if let Some(param) =
        input.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_)))
    {
        return Err(Error::new_spanned(
            param,
            "an RPC cannot be generic: all its instances would share one name",
        ));
    }
    Ok(())
}

fn check_serde(input: &DeriveInput) -> Result<()> {
    // serde counts a skipped variant when it writes, but not when it reads.
    if let Data::Enum(data) = &input.data {
        let mut rest = data.variants.iter().skip_while(|variant| !shape::is_skipped(&variant.attrs));
        if let Some(skipped) = rest.next().filter(|_| rest.any(|variant| !shape::is_skipped(&variant.attrs)))
        {
            let advice = "move this skipped variant to the end: serde would misread those after it";
            return Err(Error::new(skipped.ident.span(), advice));
        }
    }
    let mut serde =
        inner_attributes(&input.data).into_iter().chain([&input.attrs[..]]).flat_map(shape::serde_options);
    match serde.find(|option| NEEDS_NAMES.iter().any(|word| option.path().is_ident(word))) {
        Some(option) => Err(Error::new_spanned(
            option.path(),
            "bincode knows fields by position, so this cannot work in an RPC",
        )),
        None => Ok(()),
    }
}

fn key_field(data: &Data) -> Result<Option<(Member, &Field)>> {
    let is_ours = |attribute: &&Attribute| attribute.path().is_ident("rpc");
    let Data::Struct(data) = data else {
        let misplaced = inner_attributes(data).into_iter().flatten().find(is_ours);
        return misplaced.map_or(Ok(None), |attribute| {
            Err(Error::new_spanned(attribute, "only a struct can have a key"))
        });
    };
    let mut key: Option<(Member, &Field)> = None;
    for (member, field) in data.fields.members().zip(&data.fields) {
        for attribute in field.attrs.iter().filter(is_ours) {
            attribute.parse_nested_meta(|meta| match meta.path.is_ident("key") {
                false => Err(meta.error("a field's only option is `key`; the others go on the type")),
                true if key.replace((member.clone(), field)).is_none() => Ok(()),
                true => Err(meta.error("only one field can be the key; make it a tuple to combine values")),
            })?;
        }
    }
    Ok(key)
}
