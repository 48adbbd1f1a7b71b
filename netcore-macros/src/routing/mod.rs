//! `#[netcore::rpcs]`.

mod handler;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Ident, ImplItem, ItemImpl, Result, Token, Type, parse_quote};

use self::handler::{Handler, Mark};

/// After a mistake the rest of the impl is still emitted, so that it is the only error reported.
pub fn expand(names: TokenStream, item: TokenStream) -> TokenStream {
    let mut block: ItemImpl = match syn::parse2(item.clone()) {
        Ok(block) => block,
        Err(error) => {
            let error = Error::new(error.span(), format!("#[netcore::rpcs] goes on an impl block: {error}"))
                .into_compile_error();
            return quote!(#error #item);
        }
    };
    let (mut handlers, mut methods, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for mut item in std::mem::take(&mut block.items) {
        let ImplItem::Fn(method) = &mut item else {
            block.items.push(item);
            continue;
        };
        match Mark::take(method).and_then(|mark| mark.map(|mark| Handler::parse(mark, method)).transpose()) {
            Ok(None) => block.items.push(item),
            Ok(Some(handler)) => {
                handlers.push(handler);
                methods.push(item);
            }
            Err(error) => errors.push(error),
        }
    }
    match router(names, &block, &handlers) {
        Ok(router) => block.items.push(router),
        Err(error) if errors.is_empty() => errors.push(error),
        Err(_) => {}
    }
    // A trait's impl can hold only the trait's methods, so handlers get an inherent one.
    let (generics, _, bounds) = block.generics.split_for_impl();
    let (game, errors) = (&block.self_ty, errors.iter().map(Error::to_compile_error));
    let lints = block
        .attrs
        .iter()
        .filter(|attribute| ["allow", "cfg"].iter().any(|word| attribute.path().is_ident(word)));
    quote! {
        #(#errors)*
        #block
        #(#lints)*
        impl #generics #game #bounds { #(#methods)* }
    }
}

/// The trait's `route_rpc`, or for an inherent block a method that that one calls.
fn router(names: TokenStream, block: &ItemImpl, handlers: &[Handler]) -> Result<ImplItem> {
    let names = Punctuated::<Ident, Token![,]>::parse_terminated.parse2(names)?;
    let mut blocks: Vec<_> =
        names.iter().map(|name| format_ident!("route_{name}_rpcs", span = name.span())).collect();
    let (head, side): (TokenStream, Type) = match &block.trait_ {
        Some((path, _)) => (quote!(fn route_rpc), side_of_trait(path, handlers)?),
        None if blocks.len() == 1 => {
            let (name, first) = (blocks.remove(0), handlers.first());
            let first = first.ok_or_else(|| {
                Error::new(
                    name.span(),
                    "this block has no method marked #[rpc], #[reply], #[relay] or #[object]",
                )
            })?;
            (quote!(pub(crate) fn #name), first.net.clone())
        }
        None => {
            let advice = "give this block one name, as in #[netcore::rpcs(chat)], and list it on the callbacks' impl too";
            return Err(Error::new(Span::call_site(), advice));
        }
    };
    let [net, call, id] = ["net", "call", "id"].map(|name| Ident::new(name, Span::mixed_site()));
    // Arms of constants, which the compiler turns into a search however many there are.
    let arms = Mark::ALL.map(|mark| {
        let purpose = mark.purpose();
        let arms = handlers.iter().filter(|handler| handler.mark == mark).map(|handler| {
            let (cfgs, own, invocation) =
                (&handler.cfgs, handler.id(), handler.invocation(&net, &call, &side));
            quote!(#(#cfgs)* _ if #id == #own => { #invocation return; })
        });
        quote!((#purpose, #id) => match #id { #(#arms)* _ => {} })
    });
    let survey = handlers.iter().map(|Handler { cfgs, message, mark, .. }| {
        let purpose = mark.purpose();
        let survey = if *mark == Mark::Object { quote!(survey_object) } else { quote!(survey) };
        quote!(#(#cfgs)* #call.#survey::<#message>(#purpose);)
    });
    Ok(parse_quote! {
        #[allow(unused_variables, clippy::match_single_binding, clippy::unnecessary_mut_passed)]
        #head(&mut self, #net: &#side, #call: &mut ::netcore::rpc::Call<'_, #side>) {
            match #call.key() {
                #(#arms)*
                (::netcore::rpc::Purpose::Survey, _) => { #(#survey)* }
            }
            #(self.#blocks(#net, #call);)*
        }
    })
}

fn side_of_trait(path: &syn::Path, handlers: &[Handler]) -> Result<Type> {
    match path.segments.last().map(|segment| segment.ident.to_string()).as_deref() {
        Some("ServerCallbacks") => Ok(parse_quote!(::netcore::ServerNet)),
        Some("ClientCallbacks") => Ok(parse_quote!(::netcore::ClientNet)),
        // The trait may have been imported under another name.
        _ => handlers.first().map(|handler| handler.net.clone()).ok_or_else(|| {
            Error::new_spanned(
                path,
                "#[netcore::rpcs] goes on an impl of ServerCallbacks or ClientCallbacks, or an inherent one",
            )
        }),
    }
}
