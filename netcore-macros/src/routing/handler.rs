//! One marked method: what its signature says, and the code that calls it.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Error, FnArg, GenericArgument, Ident, ImplItemFn, Lifetime, Meta, PathArguments, Result,
    ReturnType, Type,
};

use crate::derive::type_text;

/// With `Handle`, what a handler can take before its message.
const CONTEXT: [&str; 5] = ["PlayerId", "Option<PlayerId>", "Time", "ObjectId", "Option<ObjectId>"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Rpc,
    Reply,
    Relay,
    Object,
}

impl Mark {
    pub const ALL: [Mark; 4] = [Mark::Rpc, Mark::Reply, Mark::Relay, Mark::Object];

    /// Removes a method's mark, and returns it with whether it says `buffered`.
    pub fn take(method: &mut ImplItemFn) -> Result<Option<(Mark, bool)>> {
        let of =
            |attribute: &Attribute| Self::ALL.into_iter().find(|mark| attribute.path().is_ident(mark.word()));
        let marks: Vec<_> = method.attrs.extract_if(.., |attribute| of(attribute).is_some()).collect();
        match &marks[..] {
            [] => Ok(None),
            [mark] if matches!(mark.meta, Meta::Path(_)) => Ok(of(mark).zip(Some(false))),
            [mark] if of(mark) == Some(Mark::Relay) => match mark.parse_args::<Ident>() {
                Ok(option) if option == "buffered" => Ok(Some((Mark::Relay, true))),
                _ => Err(Error::new_spanned(
                    mark,
                    "write #[relay], or #[relay(buffered)] to allow buffered targets",
                )),
            },
            [mark] => Err(Error::new_spanned(
                mark,
                "a handler's mark takes no options; they go on the message's type",
            )),
            [_, second, ..] => Err(Error::new_spanned(second, "a method has one mark")),
        }
    }

    fn word(self) -> &'static str {
        ["rpc", "reply", "relay", "object"][self as usize]
    }

    fn example(self) -> &'static str {
        [
            "fn say(&mut self, net: &ServerNet, from: PlayerId, say: Say)",
            "fn scored(&mut self, net: &ClientNet, reply: Reply<GetScore>)",
            "fn wave(&mut self, net: &ServerNet, from: PlayerId, to: Target, wave: &Wave) -> bool",
            "fn ship(&mut self, net: &ClientNet, event: ObjectEvent<Ship>)",
        ][self as usize]
    }

    pub fn purpose(self) -> TokenStream {
        let variant = Ident::new(["Handle", "Reply", "Relay", "Object"][self as usize], Span::call_site());
        quote!(::netcore::rpc::Purpose::#variant)
    }
}

pub struct Handler {
    pub mark: Mark,
    /// The method's `#[cfg]`s, which its route shares.
    pub cfgs: Vec<Attribute>,
    pub net: Type,
    pub message: Type,
    method: Ident,
    /// What it takes between the net and the message.
    context: Vec<Type>,
    by_reference: bool,
    may_buffer: bool,
    responds_later: bool,
    output: Span,
}

impl Handler {
    pub fn parse((mark, may_buffer): (Mark, bool), method: &ImplItemFn) -> Result<Self> {
        let signature = &method.sig;
        let complain =
            |span, problem: &str| Error::new(span, format!("{problem}, as in `{}`", mark.example()));
        if let Some(word) = signature.asyncness {
            return Err(Error::new(
                word.span,
                "a handler cannot be async; to answer later, take a `Responder`",
            ));
        }
        if let Some(param) = signature.generics.type_params().next() {
            return Err(Error::new_spanned(
                param,
                "a handler cannot be generic: it is for one type of message",
            ));
        }
        if !signature
            .receiver()
            .is_some_and(|receiver| matches!(receiver.kind, syn::ReceiverKind::Reference(..)))
        {
            return Err(complain(signature.ident.span(), "a handler takes `&mut self` first"));
        }
        let typed = signature
            .inputs
            .iter()
            .filter_map(|input| if let FnArg::Typed(typed) = input { Some(&*typed.ty) } else { None });
        let mut types: Vec<Type> = typed.map(plain).collect();
        let responds_later =
            mark == Mark::Rpc && types.pop_if(|ty| argument_of(ty, "Responder").is_some()).is_some();
        let (Some(last), Some(Type::Reference(net))) = (types.pop(), types.first().cloned()) else {
            return Err(complain(
                signature.paren_token.span.join(),
                "a handler takes the net and then its message",
            ));
        };
        if let Some(word) = net.mutability {
            return Err(complain(word.span, "take the net by shared reference"));
        }
        if mark == Mark::Relay && type_text(&net.elem) == "ClientNet" {
            return Err(Error::new_spanned(net, "only a server relays; a client's handler is marked #[rpc]"));
        }
        let by_reference = matches!(last, Type::Reference(_));
        let message = match (mark, last) {
            (Mark::Rpc, ty)
                if types.len() > 1
                    && (CONTEXT.contains(&&*type_text(&ty)) || argument_of(&ty, "Handle").is_some()) =>
            {
                return Err(complain(ty.span(), "the message comes last"));
            }
            (Mark::Rpc, Type::Reference(reference)) => *reference.elem,
            (Mark::Rpc, ty) if argument_of(&ty, "Reply").is_some() => {
                return Err(Error::new_spanned(ty, "mark this method #[reply]"));
            }
            (Mark::Rpc, ty) if argument_of(&ty, "ObjectEvent").is_some() => {
                return Err(Error::new_spanned(ty, "mark this method #[object]"));
            }
            (Mark::Rpc, ty) => ty,
            (Mark::Object, ty) => {
                argument_of(&ty, "ObjectEvent").filter(|_| types.len() == 1).ok_or_else(|| {
                    complain(ty.span(), "an object's handler takes the net and an `ObjectEvent`")
                })?
            }
            (Mark::Reply, ty) => argument_of(&ty, "Reply")
                .ok_or_else(|| complain(ty.span(), "the last argument is a `Reply` of the request"))?,
            (Mark::Relay, Type::Reference(reference)) if types.len() > 1 => {
                types.pop();
                *reference.elem
            }
            (Mark::Relay, ty) => {
                return Err(complain(
                    ty.span(),
                    "a relay hook ends with the target and a reference to the message",
                ));
            }
        };
        Ok(Self {
            mark,
            cfgs: method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect(),
            net: *net.elem,
            message,
            method: signature.ident.clone(),
            context: types.split_off(1),
            by_reference,
            may_buffer,
            responds_later,
            output: if let ReturnType::Type(_, ty) = &signature.output {
                ty.span()
            } else {
                signature.ident.span()
            },
        })
    }

    /// The identity of what it handles.
    pub fn id(&self) -> TokenStream {
        let message = &self.message;
        match self.mark {
            Mark::Object => quote!(<#message as ::netcore::Object>::INFO.identity.id),
            _ => quote!(<#message as ::netcore::Rpc>::INFO.id),
        }
    }

    /// Offers `call` to the method. The spans put each type error at the user's own token.
    pub fn invocation(&self, net: &Ident, call: &Ident, side: &Type) -> TokenStream {
        let Self { method, message, .. } = self;
        let local = |name: &str, span: Span| Ident::new(name, Span::mixed_site().located_at(span));
        let names: Vec<_> =
            self.context.iter().enumerate().map(|(i, ty)| local(&format!("context{i}"), ty.span())).collect();
        let values = self
            .context
            .iter()
            .map(|ty| quote_spanned!(ty.span()=> <#ty as ::netcore::rpc::FromCall<#side>>::from_call(#call)));
        let (first, second) = (local("first", message.span()), local("second", message.span()));
        let (entry, arguments) = match self.mark {
            Mark::Rpc if self.responds_later => ("handle_later", quote!(#first, #second)),
            Mark::Rpc => ("handle", quote!(#first)),
            Mark::Reply => ("handle_reply", quote!(#first)),
            Mark::Object => ("handle_object", quote!(#first)),
            Mark::Relay if self.may_buffer => ("handle_buffered_relay", quote!(#first, #second)),
            Mark::Relay => ("handle_relay", quote!(#first, #second)),
        };
        let (entry, net) = (
            Ident::new(entry, self.output),
            Ident::new(&net.to_string(), net.span().located_at(self.net.span())),
        );
        let lend = (self.mark == Mark::Rpc && self.by_reference).then(|| quote!(&mut));
        let mutable = lend.as_ref().map(|_| quote!(mut));
        let answer = quote_spanned!(self.output=> _);
        quote! {
            #(let ::core::option::Option::Some(#names) = #values else { return #call.refuse_object() };)*
            #call.#entry::<#message, #answer, _>(|#mutable #arguments| self.#method(#net, #(#names,)* #lend #arguments));
        }
    }
}

/// The type without the method's own lifetimes, and without the wrapping that macros add.
fn plain(ty: &Type) -> Type {
    struct Elide;
    impl VisitMut for Elide {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }
    let mut ty = if let Type::Group(group) = ty { plain(&group.elem) } else { ty.clone() };
    Elide.visit_type_mut(&mut ty);
    ty
}

/// The `T` of a type written as `wrapper<T>`.
fn argument_of(ty: &Type, wrapper: &str) -> Option<Type> {
    let Type::Path(path) = ty else { return None };
    let PathArguments::AngleBracketed(arguments) =
        &path.path.segments.last().filter(|last| last.ident == wrapper)?.arguments
    else {
        return None;
    };
    if let GenericArgument::Type(inner) = arguments.args.first()? { Some(inner.clone()) } else { None }
}
